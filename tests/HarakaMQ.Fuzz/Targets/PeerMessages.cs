using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Fuzz.Harness;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Sessions;

namespace HarakaMQ.Fuzz.Targets;

/// <summary>What brokers say to each other, Raft included, and the cuts that they store.</summary>
internal static class PeerMessages
{
    public static Target[] Targets =>
    [
        new("peer-message", input => Target.RoundTrips(input, Rewrite), Messages),
        new("cut", ReadCut, () => [[.. LoggedCut.Write(new PackBuffer())], [(byte)ReplicationFrameKind.Cut, .. new byte[20]]]),
    ];

    public static ClusterConfig ClusterConfig => new(9, new CutId(1, 1), 1, [new(new("a", "a:1"), 7, IsVoter: true)], [new("b", "b:1")]);

    public static LoggedCut LoggedCut => new(new CutId(2, 1), new Cut(5, Positions, ClusterConfig));

    private static LogPosition[] Positions => [new(7, 1L << 32), new(8, 24)];

    private static Pong Pong => new()
    {
        Times = new PtpTimes(1, 2, 3),
        DateShift = 4,
        LogShift = 5,
        MasterTerm = 1,
        IsCurrent = true,
        QuorumState = QuorumState.Majority,
        Clients = 2,
        Committed = new(2, 1),
        Base = default,
        Applied = 2,
        AppliedTime = 5,
        Checkpoint = 1,
        OwnEnd = 24,
        Starts = Positions,
        Synced = Positions,
        MembershipRequest = new MembershipRequest(1, new MemberChange("d", "d:1")),
    };

    private static IEnumerable<byte[]> Messages() => new PeerMessage[]
    {
        new NodeInfo("a", 7, 8, [new("a", "a:1")], ClusterConfig, true), new Ping(1, Interest.Syncs, Positions, 2),
        new CheckpointRequest(Positions),
        new RaftCall(RaftVerb.Append, 1, new CutId(1, 1), 1, [LoggedCut]), new RaftAnswer(RaftResult.Granted, 1, 2),
        Pong, Pong with { Disk = new DiskReport(1, 2, 3, 4096, DiskTrouble.Low, 5) },
    }.Select(message => message.Write(new PackBuffer()).ToArray());

    private static byte[]? Rewrite(byte[] bytes) =>
        PeerMessage.Read(new PackBuffer(), bytes) is { } message ? [.. message.Write(new PackBuffer())] : null;

    private static bool ReadCut(byte[] input) => Enum.IsDefined(ReplicationFrame.Read(input).Kind)
        | Target.RoundTrips(input, bytes => LoggedCut.TryRead(new PackBuffer(), bytes) is { } it ? [.. it.Write(new PackBuffer())] : null);
}
