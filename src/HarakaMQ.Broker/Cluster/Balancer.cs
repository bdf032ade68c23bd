using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;

namespace HarakaMQ.Broker.Cluster;

/// <summary>Spreads long-lived clients over the members. A small difference is left alone, since every move costs a commit.</summary>
internal sealed class Balancer(Peers peers)
{
    private const int ToleratedExcess = 2;
    private const int MaxMovesPerTurn = 256;

    // Long enough for the clients that were moved to show in their new brokers' counts.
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
        while (now >= _nextTurn && loads.Count > 0 && moves.Count < MaxMovesPerTurn)
        {
            (string address, int lightest) = loads.MinBy(load => load.Value);
            bool isBalanced = clients - moves.Count <= lightest + ToleratedExcess + (lightest / 8);
            if (isBalanced)
                break;

            moves.Add(address);
            loads[address]++;
        }

        if (moves.Count > 0)
            _nextTurn = now + TurnInterval;
        return moves;
    }
}
