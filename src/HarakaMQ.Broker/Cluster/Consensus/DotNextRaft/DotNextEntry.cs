using DotNext.IO;
using DotNext.Net.Cluster.Consensus.Raft;
using HarakaMQ.Broker.Cluster.Messages;

namespace HarakaMQ.Broker.Cluster.Consensus.DotNextRaft;

/// <summary>A cut on its way through DotNext, which looks only at its term.</summary>
internal sealed class DotNextEntry(LoggedCut cut, bool isSnapshot = false) : IRaftLogEntry
{
    public LoggedCut Cut => cut;

    public long Term => cut.Id.Term;

    public bool IsSnapshot => isSnapshot;

    public bool IsReusable => true;

    public long? Length => null;

    public ValueTask WriteToAsync<TWriter>(TWriter writer, CancellationToken token)
        where TWriter : IAsyncBinaryWriter => throw new NotSupportedException("Cuts are written by the cut log and by Raft calls.");
}
