using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Arq;

namespace HarakaMQ.Broker.Cluster.Messages;

internal enum ReplicationFrameKind : byte
{
    /// <summary>The record at that place, with its length and checksum.</summary>
    Record = 1,

    /// <summary>The segment ends at that place.</summary>
    SegmentEnd = 2,

    /// <summary>A committed cut with its id, for a member without a vote.</summary>
    Cut = 3,

    /// <summary>The bytes at that place in a segment that a checkpoint needs.</summary>
    SegmentPart = 4,

    /// <summary>The next bytes of the checkpoint itself. An empty one ends it.</summary>
    CheckpointPart = 5,
}

/// <summary>A message on the bulk lane between brokers. Plain bytes, so that a record is never copied to be parsed.</summary>
internal readonly ref struct ReplicationFrame(ReplicationFrameKind kind, LogPosition at, ReadOnlySpan<byte> content = default)
{
    /// <summary>Asserts, when it is compiled, that a lane takes the largest record: a negative number is no uint.</summary>
    public const uint SpareLaneBytes = Lanes.MaxMessageBytes - HeaderBytes - Ingress.MaxRecordBytes;

    private const int HeaderBytes = 1 + (2 * sizeof(ulong));

    public ReplicationFrameKind Kind { get; } = kind;

    public LogPosition At { get; } = at;

    public ReadOnlySpan<byte> Content { get; } = content;

    /// <summary>Of no known kind if the bytes are too few.</summary>
    public static ReplicationFrame Read(ReadOnlySpan<byte> bytes)
    {
        var reader = new WireReader(bytes);
        var kind = (ReplicationFrameKind)reader.ReadByte();
        var frame = new ReplicationFrame(kind, new LogPosition(reader.ReadUInt64(), (long)reader.ReadUInt64()), reader.Rest);
        return reader.Failed ? default : frame;
    }

    public void WriteTo(LaneSender lane, int bytesToFollow = 0)
    {
        var header = new WireWriter(stackalloc byte[HeaderBytes]);
        header.WriteByte((byte)Kind);
        header.WriteUInt64(At.Origin);
        header.WriteUInt64((ulong)At.Position);
        lane.Write(header.Written, Content, bytesToFollow);
    }
}
