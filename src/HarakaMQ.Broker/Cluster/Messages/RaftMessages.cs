using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Protocol;
using MessagePack;

namespace HarakaMQ.Broker.Cluster.Messages;

internal enum RaftVerb
{
    /// <summary>Asks whether a vote would be given in the term after the call's. It changes nothing.</summary>
    PreVote = 1,
    Vote = 2,
    Append = 3,
}

internal enum RaftResult
{
    /// <summary>The callee is not a voter of this epoch, or does not know the caller as one.</summary>
    Unavailable = 0,
    Refused = 1,
    Granted = 2,

    /// <summary>A pre-vote, refused by the leader itself.</summary>
    RefusedByLeader = 3,
}

/// <param name="Verb">What is asked.</param>
/// <param name="Term">The caller's term.</param>
/// <param name="Previous">A candidate's last cut, or the one before <paramref name="Cuts"/>.</param>
/// <param name="Committed">The leader's commit index.</param>
/// <param name="Cuts">What to append.</param>
internal sealed record RaftCall(RaftVerb Verb, long Term, CutId Previous, long Committed, LoggedCut[] Cuts) : PeerMessage
{
    public const int MaxCuts = 256;

    /// <summary>Matches the answer to the call.</summary>
    public long Id { get; init; }

    public static RaftCall Read(PackBuffer buffer, ref MessagePackReader reader)
    {
        var call = new RaftCall(
            (RaftVerb)reader.ReadInt32(), reader.ReadInt64(), CutId.Read(ref reader), reader.ReadInt64(),
            new LoggedCut[PackBuffer.ReadCount(ref reader, MaxCuts)]);
        for (int index = 0; index < call.Cuts.Length; index++)
        {
            reader.ReadArrayHeader();
            call.Cuts[index] = new LoggedCut(new CutId(call.Previous.Index + 1 + index, reader.ReadInt64()), Cut.Read(buffer, ref reader));
        }

        return call with { Id = reader.ReadInt64() };
    }

    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.RaftCall, 7);
        writer.Write((int)Verb);
        writer.Write(Term);
        Previous.Write(ref writer);
        writer.Write(Committed);
        writer.WriteArrayHeader(Cuts.Length);
        foreach ((CutId id, Cut cut) in Cuts)
        {
            writer.WriteArrayHeader(1 + Cut.Fields);
            writer.Write(id.Term);
            cut.Write(ref writer);
        }

        writer.Write(Id);
        return buffer.End(ref writer);
    }
}

/// <param name="Result">The answer.</param>
/// <param name="Term">The callee's term.</param>
/// <param name="Committed">The callee's commit index, which is where a leader goes on from after a refusal.</param>
internal sealed record RaftAnswer(RaftResult Result, long Term = 0, long Committed = 0) : PeerMessage
{
    public long Id { get; init; }

    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.RaftAnswer, 4);
        writer.Write((int)Result);
        writer.Write(Term);
        writer.Write(Committed);
        writer.Write(Id);
        return buffer.End(ref writer);
    }
}
