using HarakaMQ.Broker.Cluster.Consensus;
using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Engine.Log;
using HarakaMQ.Primitives;

namespace HarakaMQ.Broker.Cluster.PingPong;

/// <summary>
/// Holds back the purging of records and cuts that another member still lacks, unless it is long gone or either's disk is full.
/// </summary>
internal sealed class LogRetention(CutLog cuts, Peers peers, Checkpointer checkpointer, DiskGuard disk, ClusterOptions options)
    : ILogRetention
{
    private readonly List<Pong?> _waitedFor = [null];
    private Instant? _startedAt;

    public long NeededFrom(ulong origin) => _waitedFor.Select(pong => pong?.SyncedIn(origin) ?? 0).DefaultIfEmpty(long.MaxValue).Min();

    public void Sweep(Instant now, bool othersHaveRoom)
    {
        _startedAt ??= now;
        _waitedFor.Clear();
        if (disk.HasRoom && othersHaveRoom)
        {
            _waitedFor.AddRange(peers.All
                .Where(peer => peer.NodeInfo is null ? now - _startedAt.Value < options.KeepForAbsent
                    : peer.Member is not null && now - peer.PongAt < options.KeepForAbsent)
                .Select(peer => peer.Pong)
                .Where(pong => pong?.HasAny(DiskTrouble.Paused) != true));
        }

        // Whoever is sent a checkpoint needs the cuts after it.
        if (checkpointer is { Older: { } older, IsPinned: false })
            cuts.Compact(_waitedFor.Select(pong => pong?.Committed.Index ?? 0).Append(older.Cut.Index).Min());
    }
}
