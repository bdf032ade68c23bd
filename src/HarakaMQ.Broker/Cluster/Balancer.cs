using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;

namespace HarakaMQ.Broker.Cluster;

/// <summary>Spreads lasting clients over the members. A small difference is left alone, since every move costs a commit.</summary>
internal sealed class Balancer(Peers peers)
{
    private const int ToleratedExcess = 2;
    private const int MaxMovesPerTurn = 256;

    // Those that were sent away must have come to count at their new brokers.
    private static readonly TimeSpan TurnInterval = TimeSpan.FromSeconds(5);

    private Instant _nextTurn = Instant.LongAgo;

    public int Clients { get; private set; }

    public List<string> Spread(Instant now, int clients)
    {
        Clients = clients;
        List<string> moves = [];
        Dictionary<string, int> loads = peers.Up
            .Where(peer => peer is { Member.IsLeaving: false, Pong: { IsCurrent: true, QuorumState: QuorumState.Majority } })
            .ToDictionary(peer => peer.Address, peer => peer.Pong!.Clients);
        while (now >= _nextTurn && loads.Count > 0 && moves.Count < MaxMovesPerTurn
            && loads.MinBy(load => load.Value) is var (address, lightest)
            && clients - moves.Count > lightest + ToleratedExcess + (lightest / 8))
        {
            moves.Add(address);
            loads[address]++;
        }

        if (moves.Count > 0)
            _nextTurn = now + TurnInterval;
        return moves;
    }
}
