using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Protocol;
using MessagePack;

namespace HarakaMQ.Broker.Cluster.Messages;

/// <summary>What is worth a pong without waiting for the next ping.</summary>
internal enum Interest
{
    None = 0,

    /// <summary>Every sync. The master asks for this, since each may allow a cut.</summary>
    Syncs = 1,

    /// <summary>Every commit. A follower asks its master for this.</summary>
    Commits = 2,
}

/// <summary>Asks for a pong, and says what to send from now on. Records flow as they come, until a ping leaves their log out.</summary>
/// <param name="SentAt">The sender's monotonic time, in microseconds.</param>
/// <param name="Interest">When to send further pongs.</param>
/// <param name="Wants">The logs that the sender takes from this member, each with the end of its copy.</param>
/// <param name="CutsFrom">The first committed cut that it wants, or zero if Raft brings it the cuts.</param>
internal sealed record Ping(long SentAt, Interest Interest, LogPosition[] Wants, long CutsFrom) : PeerMessage
{
    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.Ping, 4);
        writer.Write(SentAt);
        writer.Write((int)Interest);
        LogPosition.WriteAll(ref writer, Wants);
        writer.Write(CutsFrom);
        return buffer.End(ref writer);
    }
}
