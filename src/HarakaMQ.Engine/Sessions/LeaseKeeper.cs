using HarakaMQ.Engine.Configuration;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Primitives;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Engine.Sessions;

/// <summary>
/// Logs a lease expiry when a client has been silent past its lease, and a forget once it has been silent past its validity. The client's
/// host does this, or the master while the host is down. Lease renewals are not logged, so that an idle broker writes nothing. A lease
/// therefore starts anew whenever a broker takes it over.
/// </summary>
internal sealed class LeaseKeeper(
    Journal journal, Ingress ingress, IQuorum quorum, SessionRegistry sessions, EngineOptions options, ILogger logger)
{
    /// <summary>At most the rate at which the native front end accepts new sessions.</summary>
    public const int WakeUpsPerSecond = 1000;

    private Dictionary<ClientRecord, LeaseTimer> _timers = [];
    private Dictionary<ClientRecord, LeaseTimer> _previousTimers = [];
    private int _wakeUpsWanted;
    private int _wakeUpStride = 1;
    private long _sweeps;
    private Instant? _sweptAt;
    private long _lastAppended;

    /// <summary>When this broker last heard a client whose lease it keeps, also if that session has since gone idle.</summary>
    public Instant LastHeard(IClientView client) =>
        _timers.TryGetValue((ClientRecord)client, out LeaseTimer timer) ? timer.HeardAt : Instant.LongAgo;

    public void Sweep(Instant now)
    {
        (_previousTimers, _timers) = (_timers, _previousTimers);
        _timers.Clear();
        _wakeUpStride = 1 + (_wakeUpsWanted / WakeUpsPerSecond);
        _wakeUpsWanted = 0;
        _sweeps++;
        TimeSpan sinceLastSweep = now - (_sweptAt ?? now);
        _sweptAt = now;
        if (!quorum.IsCurrent)
            return;

        bool mayAppend = _lastAppended < journal.Applied;
        long gcWatermark = quorum.FindGcWatermark();
        foreach (ClientRecord client in journal.State.Clients.Values)
        {
            bool isOrphan = client.Host != journal.Self && !quorum.IsUp(client.Host);
            long appended = _lastAppended;
            if (client.Host == journal.Self || (isOrphan && quorum.IsMaster))
                CheckClient(now, client, sinceLastSweep, mayAppend, gcWatermark);

            bool isForgotten = !client.IsPresent && _lastAppended != appended;
            if (!isForgotten)
                sessions.IdleAnonymous.Count(client);
            if (isOrphan && client.IsPresent)
                WakeUp(client);
        }

        sessions.IdleAnonymous.FinishSweep();
    }

    // A subscriber that sends no keep-alives cannot know that its lease expired. While messages wait for it, wake it each time its silence
    // has grown by a tenth.
    private static bool IsWorthWaking(ClientRecord client, TimeSpan silence, TimeSpan sinceLastSweep) =>
        client.LastSeen == client.LeaseExpiredAt
        && (int)Math.Log(1 + silence.TotalSeconds, 1.1) != (int)Math.Log(1 + Math.Max(0, (silence - sinceLastSweep).TotalSeconds), 1.1)
        && client.Subscriptions.Values.Any(queue => queue.Ready > 0);

    private static bool HasUnsettledMessages(ClientRecord client) => client.Consumers.Values.Any(consumer => consumer.HeldMessages > 0);

    private void CheckClient(Instant now, ClientRecord client, TimeSpan sinceLastSweep, bool mayAppend, long gcWatermark)
    {
        // An unconfirmed session could be a replay, which must not keep a dead client's lease alive.
        IClientSession? session = sessions.Find(client.Name)?.Client is { IsConfirmed: true } confirmed ? confirmed : null;
        LeaseTimer timer = _previousTimers.TryGetValue(client, out LeaseTimer known) ? known : new LeaseTimer(now, Instant.LongAgo);
        _timers[client] = timer = timer with { HeardAt = session is { HoldsLease: true } ? now : session?.LastHeard ?? timer.HeardAt };

        TimeSpan silence = Durations.Min(
            now - timer.HeardAt, TimeSpan.FromMicroseconds(Math.Max(0, journal.Clock.TimeAt(now) - client.LastSeen)));
        if (!client.IsPresent)
        {
            if (sessions.Find(client.Name) is not null)
                return;
            bool hasOutlivedValidity = silence >= (client.IsGoneForGood ? TimeSpan.Zero : options.ClientValidity);
            bool mayForget = client.LastSeen <= gcWatermark && mayAppend;
            if (mayForget && (hasOutlivedValidity || sessions.IdleAnonymous.TryEvict(client, silence)))
                Forget(now, client);
            else if (mayAppend && client.Mqtt?.DueAt <= journal.Clock.TimeAt(now))
                Append(now, RecordKind.ExpireLease, client);
            else if (IsWorthWaking(client, silence, sinceLastSweep))
                WakeUp(client);
            return;
        }

        silence = Durations.Min(silence, now - timer.Since);
        var lease = TimeSpan.FromSeconds(client.LeaseSeconds);
        if (silence >= lease && mayAppend)
        {
            // With its session gone, the client can only come back through a hello, and so learns that its lease expired.
            sessions.Find(client.Name)?.End(reconnect: false);
            Append(now, RecordKind.ExpireLease, client);
        }
        else if (client.Host == journal.Self)
        {
            bool isAtRisk = silence >= lease / 2 || timer.HeardAt == Instant.LongAgo;
            if (isAtRisk || (session is null && HasUnsettledMessages(client)))
                WakeUp(client);
        }
    }

    private void Forget(Instant now, ClientRecord client)
    {
        if (client.Subscriptions.Count > 0)
            logger.LogClientForgotten(client.Label, client.Subscriptions.Count, options.ClientValidity);
        Append(now, RecordKind.Forget, client);
    }

    // Spread a large fleet's wake-ups over several sweeps, so that its clients reconnect no faster than they are accepted.
    private void WakeUp(ClientRecord client)
    {
        if (++_wakeUpsWanted <= WakeUpsPerSecond * _wakeUpStride && (client.Run + (ulong)_sweeps) % (ulong)_wakeUpStride == 0)
            sessions.WakeUp(client);
    }

    private void Append(Instant now, RecordKind kind, ClientRecord client) =>
        _lastAppended = ingress.Append(now, new LogRecord { Kind = kind, Client = client.Name, Seen = journal.AppliedTime });

    /// <summary>Since when this broker has been keeping a client's lease, and when it last heard from the client.</summary>
    private readonly record struct LeaseTimer(Instant Since, Instant HeardAt);
}
