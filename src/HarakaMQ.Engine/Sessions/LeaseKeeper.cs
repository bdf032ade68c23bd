using HarakaMQ.Engine.Configuration;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Primitives;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Engine.Sessions;

/// <summary>
/// Turns silence into records: a lease lapses, and at last a client is forgotten. That falls to the client's host, or to the master
/// while the host is down. Being heard is not logged, so that an idle broker writes nothing, and so a lease starts anew whenever
/// a broker takes it over.
/// </summary>
internal sealed class LeaseKeeper(
    Journal journal, Ingress ingress, IQuorum quorum, SessionRegistry sessions, EngineOptions options, ILogger logger)
{
    /// <summary>No more than the native front end lets new sessions in.</summary>
    public const int WakeUpsPerSecond = 1000;

    private Dictionary<ClientRecord, Duty> _duties = [];
    private Dictionary<ClientRecord, Duty> _earlier = [];
    private int _wakeUpsWanted;
    private int _wakeUpStride = 1;
    private long _sweeps;
    private Instant? _sweptAt;
    private long _lastAppended;

    public void Sweep(Instant now)
    {
        (_earlier, _duties) = (_duties, _earlier);
        _duties.Clear();
        (_wakeUpStride, _wakeUpsWanted) = (1 + (_wakeUpsWanted / WakeUpsPerSecond), 0);
        _sweeps++;
        (TimeSpan sinceLastSweep, _sweptAt) = (now - (_sweptAt ?? now), now);
        if (!quorum.IsCurrent)
            return;

        bool mayAppend = _lastAppended < journal.Applied;
        long gcWatermark = quorum.FindGcWatermark();
        foreach (ClientRecord client in journal.State.Clients.Values)
        {
            bool isOrphan = client.Host != journal.Self && !quorum.IsUp(client.Host);
            if (client.Host == journal.Self || (isOrphan && quorum.IsMaster))
                Tend(now, client, sinceLastSweep, mayAppend, gcWatermark);
            if (isOrphan && client.IsPresent)
                WakeUp(client);
        }
    }

    // A subscriber that sends no keep-alives cannot know that it lapsed. It is nudged each time its silence has grown by a tenth.
    private static bool IsWorthWaking(ClientRecord client, TimeSpan silence, TimeSpan sinceLastSweep) =>
        client.LastSeen == client.LeaseExpiredAt
        && (int)Math.Log(1 + silence.TotalSeconds, 1.1) != (int)Math.Log(1 + Math.Max(0, (silence - sinceLastSweep).TotalSeconds), 1.1)
        && client.Subscriptions.Values.Any(queue => queue.Ready > 0);

    private void Tend(Instant now, ClientRecord client, TimeSpan sinceLastSweep, bool mayAppend, long gcWatermark)
    {
        // An opening could be a replay, which must not keep a dead client's lease alive.
        IClientSession? link = sessions.Find(client.Name)?.Client is { IsConfirmed: true } confirmed ? confirmed : null;
        Duty duty = _earlier.TryGetValue(client, out Duty known) ? known : new Duty(now, Instant.LongAgo);
        _duties[client] = duty = duty with { HeardAt = link?.LastHeard ?? duty.HeardAt };

        TimeSpan silence = Durations.Min(
            now - duty.HeardAt, TimeSpan.FromMicroseconds(Math.Max(0, journal.Clock.TimeAt(now) - client.LastSeen)));
        if (!client.IsPresent)
        {
            if (sessions.Find(client.Name) is not null)
                return;
            if (silence >= (client.IsGoneForGood ? TimeSpan.Zero : options.ClientValidity) && client.LastSeen <= gcWatermark && mayAppend)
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
            sessions.Find(client.Name)?.End(reconnect: false);
            Append(now, RecordKind.ExpireLease, client);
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
        if (++_wakeUpsWanted <= WakeUpsPerSecond * _wakeUpStride && (client.Run + (ulong)_sweeps) % (ulong)_wakeUpStride == 0)
            sessions.WakeUp(client);
    }

    private void Append(Instant now, RecordKind kind, ClientRecord client) =>
        _lastAppended = ingress.Append(now, new LogRecord { Kind = kind, Client = client.Name, Seen = journal.AppliedTime });

    /// <summary>Since when this broker has been keeping a client's lease, and when it last heard from the client.</summary>
    private readonly record struct Duty(Instant Since, Instant HeardAt);
}
