using HarakaMQ.Broker.Cluster.Clock;
using HarakaMQ.Broker.Cluster.Membership;
using HarakaMQ.Broker.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Storage.Log;
using MessagePack;

namespace HarakaMQ.Broker.Cluster.PingPong;

/// <summary>How a broker stands. Each replaces the one before.</summary>
internal sealed record Pong : PeerMessage
{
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

    /// <summary>The last cut that it no longer has.</summary>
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

    public required Wish? Wish { get; init; }

    public static Pong Read(PackBuffer buffer, ref MessagePackReader reader) => new()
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
        Wish = reader.TryReadNil() ? null : ReadWish(buffer, ref reader),
    };

    public long StartOf(ulong origin) => LogPosition.Find(Starts, origin) ?? LogFormat.FirstPosition;

    public long SyncedIn(ulong origin) => LogPosition.Find(Synced, origin) ?? LogFormat.FirstPosition;

    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.Pong, 19);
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
        WriteWish(ref writer);
        return buffer.End(ref writer);
    }

    private static PtpTimes ReadTimes(ref MessagePackReader reader)
    {
        reader.ReadArrayHeader();
        return new PtpTimes(reader.ReadInt64(), reader.ReadInt64(), reader.ReadInt64());
    }

    private static Wish ReadWish(PackBuffer buffer, ref MessagePackReader reader)
    {
        reader.ReadArrayHeader();
        return new Wish(reader.ReadInt64(), new MemberChange(buffer.ReadText(ref reader), buffer.ReadOptionalText(ref reader)));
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

    private void WriteWish(ref MessagePackWriter writer)
    {
        if (Wish is null)
        {
            writer.WriteNil();
            return;
        }

        writer.WriteArrayHeader(3);
        writer.Write(Wish.RosterIndex);
        writer.Write(Wish.Change.Name);
        writer.Write(Wish.Change.Address);
    }
}
