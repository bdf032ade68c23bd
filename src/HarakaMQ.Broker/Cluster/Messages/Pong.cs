using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Storage.Log;
using MessagePack;

namespace HarakaMQ.Broker.Cluster.Messages;

/// <summary>The three times that a pong brings, in microseconds. The fourth is when it arrives.</summary>
/// <param name="PingSent">T3, on the pinger's clock: the ping is PTP's DelayRequest.</param>
/// <param name="PingReceived">T4, on the other's clock: this field is the DelayResponse.</param>
/// <param name="PongSent">T1, on the other's clock: the pong is the Sync.</param>
internal readonly record struct PtpTimes(long PingSent, long PingReceived, long PongSent);

/// <summary>A change that an operator has asked for. It holds only for the configuration that it was checked against.</summary>
internal sealed record MembershipRequest(long ConfigIndex, MemberChange Change);

/// <summary>The hash of a member's state after a cut.</summary>
internal readonly record struct CutHash(long Cut, ulong Hash);

/// <summary>A member's status. Each replaces the one before.</summary>
internal sealed record Pong : PeerMessage
{
    private const int Version1Fields = 19;
    private const int HashFields = 2;

    /// <summary>Null unless it answers a ping.</summary>
    public PtpTimes? Times { get; init; }

    /// <summary>The <see cref="NodeInfo.Instance"/> that answers the sender under the receiver's name, or zero if none does.</summary>
    public ulong YourInstance { get; init; }

    /// <summary>Its date less its monotonic time, in microseconds.</summary>
    public required long DateShift { get; init; }

    /// <summary>Its log time less its monotonic time.</summary>
    public required long LogShift { get; init; }

    /// <summary>The term in which it is master, or zero.</summary>
    public required long MasterTerm { get; init; }

    public required bool IsCurrent { get; init; }

    public required QuorumState QuorumState { get; init; }

    public required int Clients { get; init; }

    /// <summary>The commit notice, which need not wait for Raft's next heartbeat.</summary>
    public required CutId Committed { get; init; }

    /// <summary>The last cut that it has compacted away.</summary>
    public required CutId Base { get; init; }

    /// <summary>The index of the last cut that it has applied.</summary>
    public required long Applied { get; init; }

    /// <summary>The log time of its state.</summary>
    public required long AppliedTime { get; init; }

    /// <summary>The index of the last cut in its newest checkpoint.</summary>
    public required long Checkpoint { get; init; }

    /// <summary>The end of its own log, synced or not.</summary>
    public required long OwnEnd { get; init; }

    /// <summary>From where it still has each log.</summary>
    public required LogPosition[] Starts { get; init; }

    public required LogPosition[] Synced { get; init; }

    public required MembershipRequest? MembershipRequest { get; init; }

    /// <summary>The latest hash of its state. Null at version 1.</summary>
    public CutHash? StateHash { get; init; }

    /// <summary>Null from release 1, whose disk is taken to be ample.</summary>
    public DiskReport? Disk { get; init; }

    public static Pong Read(PackBuffer buffer, ref MessagePackReader reader, int fields) => new()
    {
        Times = reader.TryReadNil() ? null : ReadTimes(ref reader),
        YourInstance = reader.ReadUInt64(),
        DateShift = reader.ReadInt64(),
        LogShift = reader.ReadInt64(),
        MasterTerm = reader.ReadInt64(),
        IsCurrent = reader.ReadBoolean(),
        QuorumState = (QuorumState)reader.ReadInt32(),
        Clients = reader.ReadInt32(),
        Committed = CutId.Read(ref reader),
        Base = CutId.Read(ref reader),
        Applied = reader.ReadInt64(),
        AppliedTime = reader.ReadInt64(),
        Checkpoint = reader.ReadInt64(),
        OwnEnd = reader.ReadInt64(),
        Starts = LogPosition.ReadAll(ref reader, MaxLogs),
        Synced = LogPosition.ReadAll(ref reader, MaxLogs),
        MembershipRequest = reader.TryReadNil() ? null : ReadRequest(buffer, ref reader),
        StateHash = fields >= Version1Fields + HashFields ? ReadHash(ref reader) : null,
        Disk = fields >= Version1Fields + HashFields + DiskReport.Fields ? DiskReport.Read(ref reader) : null,
    };

    public bool HasAny(DiskTrouble trouble) => Disk is { } disk && (disk.Trouble & trouble) != 0;

    public long StartOf(ulong origin) => LogPosition.Find(Starts, origin) ?? LogFormat.FirstPosition;

    public long SyncedIn(ulong origin) => LogPosition.Find(Synced, origin) ?? LogFormat.FirstPosition;

    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        int laterFields = Disk is not null ? HashFields + DiskReport.Fields : StateHash is not null ? HashFields : 0;
        MessagePackWriter writer = Begin(buffer, Kind.Pong, Version1Fields + laterFields);
        WriteTimes(ref writer);
        writer.Write(YourInstance);
        writer.Write(DateShift);
        writer.Write(LogShift);
        writer.Write(MasterTerm);
        writer.Write(IsCurrent);
        writer.Write((int)QuorumState);
        writer.Write(Clients);
        Committed.Write(ref writer);
        Base.Write(ref writer);
        writer.Write(Applied);
        writer.Write(AppliedTime);
        writer.Write(Checkpoint);
        writer.Write(OwnEnd);
        LogPosition.WriteAll(ref writer, Starts);
        LogPosition.WriteAll(ref writer, Synced);
        WriteRequest(ref writer);
        if (laterFields > 0)
        {
            writer.Write(StateHash?.Cut ?? 0);
            writer.Write(StateHash?.Hash ?? 0);
        }

        Disk?.Write(ref writer);
        return buffer.End(ref writer);
    }

    // Cut zero stands for no hash, where later fields follow.
    private static CutHash? ReadHash(ref MessagePackReader reader) =>
        new CutHash(reader.ReadInt64(), reader.ReadUInt64()) is { Cut: not 0 } hash ? hash : null;

    private static PtpTimes ReadTimes(ref MessagePackReader reader)
    {
        reader.ReadArrayHeader();
        return new PtpTimes(reader.ReadInt64(), reader.ReadInt64(), reader.ReadInt64());
    }

    private static MembershipRequest ReadRequest(PackBuffer buffer, ref MessagePackReader reader)
    {
        reader.ReadArrayHeader();
        return new MembershipRequest(
            reader.ReadInt64(), new MemberChange(buffer.ReadText(ref reader), buffer.ReadOptionalText(ref reader)));
    }

    private void WriteTimes(ref MessagePackWriter writer)
    {
        if (Times is not { } times)
        {
            writer.WriteNil();
            return;
        }

        writer.WriteArrayHeader(3);
        writer.Write(times.PingSent);
        writer.Write(times.PingReceived);
        writer.Write(times.PongSent);
    }

    private void WriteRequest(ref MessagePackWriter writer)
    {
        if (MembershipRequest is null)
        {
            writer.WriteNil();
            return;
        }

        writer.WriteArrayHeader(3);
        writer.Write(MembershipRequest.ConfigIndex);
        writer.Write(MembershipRequest.Change.Name);
        writer.Write(MembershipRequest.Change.Address);
    }
}
