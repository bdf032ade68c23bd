using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Engine.Log;

namespace HarakaMQ.Broker.Cluster.PingPong;

/// <summary>Notices a folder that was restored from a backup, whose log would give old positions new content.</summary>
internal sealed class ForkGuard(Journal journal, BrokerOptions options)
{
    private long _passedOn = journal.Log.Synced;

    public void NotePassedOn(long position) => _passedOn = Math.Max(_passedOn, position);

    /// <summary>Whether a copy of this broker's log that ends there can have come from this folder.</summary>
    public bool CouldHave(long end) => end <= _passedOn;

    /// <exception cref="BrokerException">The peer has more of this broker's log than this folder ever gave out.</exception>
    public void Check(Peer peer)
    {
        if (!CouldHave(peer.Pong!.SyncedIn(journal.Self)))
        {
            throw new BrokerException(
                $"The data folder '{options.Directory}' is older than what '{peer.Member!.Name}' has of it: it is a backup or a copy. "
                + "Empty it, and this broker will join as a new member and fetch all that the cluster has.");
        }
    }
}
