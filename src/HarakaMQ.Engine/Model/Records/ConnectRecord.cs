using HarakaMQ.Primitives;
using MessagePack;

namespace HarakaMQ.Engine.Model.Records;

/// <summary>What the log keeps of a client's connect request, and what the broker that took it knew at the time.</summary>
internal readonly record struct ConnectRecord(
    ulong Run, ulong Predecessor, long Attempt, long ControlConfirmed, bool HasEarlierAcks, int LeaseSeconds, PeerAddress Address)
{
    private const int FieldsOfVersion1 = 9;

    /// <summary>Whether the broker's state had this client.</summary>
    public bool WasKnown { get; init; }

    /// <summary>Whether it relies on earlier records of this client in the same log, which were not committed yet.</summary>
    public bool Continues { get; init; }

    /// <summary>The id of its access key, or zero.</summary>
    public ulong KeyId { get; init; }

    /// <summary>Where it came from, validated or not. It is only shown.</summary>
    public PeerAddress Source { get; init; }

    public int Fields => FieldsOfVersion1 + (KeyId == 0 && Source == default ? 0 : 2);

    public static ConnectRecord Read(ref MessagePackReader reader, int fields) => new(
        reader.ReadUInt64(), reader.ReadUInt64(), reader.ReadInt64(), reader.ReadInt64(), reader.ReadBoolean(), reader.ReadInt32(),
        ReadAddress(ref reader))
    {
        WasKnown = reader.ReadBoolean(),
        Continues = reader.ReadBoolean(),
        KeyId = fields > FieldsOfVersion1 ? reader.ReadUInt64() : 0,
        Source = fields > FieldsOfVersion1 ? ReadAddress(ref reader) : default,
    };

    public static PeerAddress ReadAddress(ref MessagePackReader reader)
    {
        reader.ReadArrayHeader();
        return new PeerAddress(
            new UInt128(reader.ReadUInt64(), reader.ReadUInt64()), reader.ReadUInt16(), reader.ReadBoolean(), reader.ReadUInt32());
    }

    public static void WriteAddress(ref MessagePackWriter writer, PeerAddress address)
    {
        writer.WriteArrayHeader(5);
        writer.Write((ulong)(address.Ip >> 64));
        writer.Write((ulong)address.Ip);
        writer.Write(address.Port);
        writer.Write(address.IsV6);
        writer.Write(address.Scope);
    }

    public void Write(ref MessagePackWriter writer)
    {
        writer.Write(Run);
        writer.Write(Predecessor);
        writer.Write(Attempt);
        writer.Write(ControlConfirmed);
        writer.Write(HasEarlierAcks);
        writer.Write(LeaseSeconds);
        WriteAddress(ref writer, Address);
        writer.Write(WasKnown);
        writer.Write(Continues);
        if (Fields == FieldsOfVersion1)
            return;

        writer.Write(KeyId);
        WriteAddress(ref writer, Source);
    }
}
