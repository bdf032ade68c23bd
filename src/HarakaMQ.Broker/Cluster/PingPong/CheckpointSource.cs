using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Engine.Log;
using HarakaMQ.Storage;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Broker.Cluster.PingPong;

/// <summary>Offers this member's newest checkpoint to those that are far behind or whose state is wrong.</summary>
internal sealed class CheckpointSource(Journal journal, Checkpointer checkpointer, ILogger logger) : IDisposable
{
    private readonly List<CheckpointFeed> _feeds = [];
    private bool _isWithdrawn;

    /// <summary>Whether a feed has found damage. This broker goes on: setting its data aside too could leave no majority.</summary>
    public bool IsDamaged { get; private set; }

    /// <summary>The last cut of the checkpoint on offer, or zero.</summary>
    public long OfferedCut => IsDamaged || _isWithdrawn ? 0 : checkpointer.Newest?.Cut.Index ?? 0;

    /// <summary>Null while there is no checkpoint that is new enough. One is then taken, so ask again.</summary>
    public CheckpointFeed? TryOpen(CheckpointRequest request, ulong receiver, Action wake)
    {
        if (OfferedCut < Math.Max(1, request.MinCut))
        {
            checkpointer.Request(request.MinCut);
            return null;
        }

        _feeds.Add(new CheckpointFeed(journal.Logs, checkpointer.Pin(), request, receiver, wake, HandleDamage));
        return _feeds[^1];
    }

    /// <summary>For a member whose state is wrong or given up, which must not spread.</summary>
    public void Withdraw() => _isWithdrawn = true;

    public IDiskJob? PollDiskJob()
    {
        _feeds.RemoveAll(feed => feed.IsDone);
        foreach (CheckpointFeed feed in _feeds)
        {
            if (feed.PollRead() is { } read)
                return read;
        }

        return null;
    }

    public void Dispose() => _feeds.ForEach(feed => feed.Dispose());

    private void HandleDamage(string finding)
    {
        IsDamaged = true;
        logger.LogClusterTrouble($"{finding}. When the other members are all up, stop this one and run 'haraka repair' on its folder.");
    }
}
