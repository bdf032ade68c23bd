using HarakaMQ.Broker.Cluster;
using HarakaMQ.Broker.State;
using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Security;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Broker.Links;

/// <summary>
/// Turns silence into records: a lease lapses, and at last a client is forgotten. That falls to the client's host, or to the master
/// while the host is down. Being heard is not logged, so that an idle broker writes nothing, and so a lease starts anew whenever
/// a broker takes it over.
/// </summary>
internal sealed class LeaseKeeper(Journal journal, ICluster cluster, Switchboard board, BrokerOptions options, ILogger logger)
{
    private Dictionary<ClientRecord, Duty> _duties = [];
    private Dictionary<ClientRecord, Duty> _earlier = [];
    private int _nudgesWanted;
    private int _nudgeStride = 1;
    private long _sweeps;
    private Instant? _sweptAt;
    private long _lastAppended;

    public void Sweep(Instant now)
    {
        (_earlier, _duties) = (_duties, _earlier);
        _duties.Clear();
        (_nudgeStride, _nudgesWanted) = (1 + (_nudgesWanted / HandshakeRateLimiter.WithCookiePerSecond), 0);
        _sweeps++;
        (TimeSpan sinceLastSweep, _sweptAt) = (now - (_sweptAt ?? now), now);
        if (!cluster.IsCurrent)
            return;

        bool mayAppend = _lastAppended < journal.Applied;
        long horizon = cluster.FindHorizon();
        foreach (ClientRecord client in journal.State.Clients.Values)
        {
            bool isOrphan = client.Host != journal.Self && !cluster.IsUp(client.Host);
            if (client.Host == journal.Self || (isOrphan && cluster.IsMaster))
                Tend(now, client, sinceLastSweep, mayAppend, horizon);
            if (isOrphan && client.IsPresent)
                WakeUp(client);
        }
    }

    // A subscriber that sends no keep-alives cannot know that it lapsed. It is nudged each time its silence has grown by a tenth.
    private static bool IsWorthWaking(ClientRecord client, TimeSpan silence, TimeSpan sinceLastSweep) =>
        client.LastSeen == client.LapsedAt
        && (int)Math.Log(1 + silence.TotalSeconds, 1.1) != (int)Math.Log(1 + Math.Max(0, (silence - sinceLastSweep).TotalSeconds), 1.1)
        && client.Subscriptions.Values.Any(queue => queue.Ready > 0);

    private void Tend(Instant now, ClientRecord client, TimeSpan sinceLastSweep, bool mayAppend, long horizon)
    {
        // An opening could be a replay, which must not keep a dead client's lease alive.
        ClientLink? link = board.Find(client.Name) is { Session.IsConfirmed: true } proven ? proven : null;
        Duty duty = _earlier.TryGetValue(client, out Duty known) ? known : new Duty(now, Instant.LongAgo);
        _duties[client] = duty = duty with { HeardAt = link?.Session.LastHeard ?? duty.HeardAt };

        TimeSpan silence = Durations.Min(
            now - duty.HeardAt, TimeSpan.FromMicroseconds(Math.Max(0, journal.Clock.TimeAt(now) - client.LastSeen)));
        if (!client.IsPresent)
        {
            if (board.Find(client.Name) is not null)
                return;
            if (silence >= (client.IsGoneForGood ? TimeSpan.Zero : options.ClientValidity) && client.LastSeen <= horizon && mayAppend)
                Forget(now, client);
            else if (IsWorthWaking(client, silence, sinceLastSweep))
                WakeUp(client);
            return;
        }

        silence = Durations.Min(silence, now - duty.Since);
        var lease = TimeSpan.FromSeconds(client.LeaseSeconds);
        if (silence >= lease && mayAppend)
        {
            // With its session gone, the client can only come back through a hello, whose answer tells it of the lapse.
            if (board.Find(client.Name) is { } current)
                board.Listener.Close(current.Session);
            Append(now, RecordKind.Lapse, client);
        }
        else if (client.Host == journal.Self && (silence >= lease / 2 || duty.HeardAt == Instant.LongAgo
            || (link is null && client.Consumers.Values.Any(consumer => consumer.HeldMessages > 0))))
        {
            WakeUp(client);
        }
    }

    private void Forget(Instant now, ClientRecord client)
    {
        if (client.Subscriptions.Count > 0)
            logger.LogClientForgotten(client.Label, client.Subscriptions.Count, options.ClientValidity);
        Append(now, RecordKind.Forget, client);
    }

    // A fleet is called in turns, no faster than it can be let in.
    private void WakeUp(ClientRecord client)
    {
        if (++_nudgesWanted <= HandshakeRateLimiter.WithCookiePerSecond * _nudgeStride && (client.Run + (ulong)_sweeps) % (ulong)_nudgeStride == 0)
            board.Listener.WakeUp(client.Address, client.Run);
    }

    private void Append(Instant now, RecordKind kind, ClientRecord client) =>
        _lastAppended = journal.Append(now, new LogRecord { Kind = kind, Client = client.Name, Seen = journal.State.Time });

    /// <summary>Since when this broker has been keeping a client's lease, and when it last heard from the client.</summary>
    private readonly record struct Duty(Instant Since, Instant HeardAt);
}
