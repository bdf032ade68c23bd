using HarakaMQ.Engine.Configuration;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;

namespace HarakaMQ.Engine.Sessions;

/// <summary>
/// Keeps the records of clients that came without an id and left nothing behind from locking out others. Such a record only stops
/// repeats, should its client come back with an unconfirmed message. So they have an allowance beside a key's quota, past which the
/// older ones are forgotten early. Each sweep counts the clients, and acts on the previous sweep's counts.
/// </summary>
internal sealed class IdleAnonymousClients(EngineOptions options)
{
    // Bounds the records that one sweep appends.
    private const int MaxForgottenPerSweep = 2048;

    // A client is remembered this long in any case, so that it can ask again for a confirm that was lost.
    private static readonly TimeSpan MinValidity = TimeSpan.FromMinutes(1);

    private Dictionary<string, Tally> _byKey = [];
    private Dictionary<string, Tally> _counting = [];
    private Tally _all = new();
    private Tally _countingAll = new();
    private int _forgotten;

    /// <summary>Call for every client that a sweep keeps.</summary>
    public void Count(ClientRecord client)
    {
        long? idleSince = IsIdleAnonymous(client) ? client.LastSeen : null;
        _countingAll.Add(idleSince);
        if (client.Key is not { } key)
            return;

        if (!_counting.TryGetValue(key, out Tally? tally))
            _counting[key] = tally = new Tally();
        tally.Add(idleSince);
    }

    public void FinishSweep()
    {
        (_byKey, _counting) = (_counting, _byKey);
        _counting.Clear();
        _all = _countingAll;
        _countingAll = new Tally();
        _forgotten = 0;
    }

    /// <summary>Whether a client is among the older ones of too many. If so, it is counted as forgotten.</summary>
    public bool TryEvict(ClientRecord client, TimeSpan silence)
    {
        if (silence < MinValidity || _forgotten == MaxForgottenPerSweep || !IsIdleAnonymous(client))
            return false;

        Tally? ofKey = client.Key is null ? null : _byKey.GetValueOrDefault(client.Key);
        bool crowdsKey = ofKey?.Idle - ofKey?.Evicted > Limits.MaxClientsPerKey && ofKey!.IsOld(client);
        bool crowdsTable = _all.Clients - _forgotten > options.MaxClients / 4 * 3 && _all.IsOld(client);
        if (!crowdsKey && !crowdsTable)
            return false;

        ofKey?.Evicted += 1;
        _forgotten++;
        return true;
    }

    /// <summary>
    /// For a key whose quota is full: whether it has room without its idle clients, which is then taken. While a member is down none
    /// can be forgotten, so a key may borrow up to a quarter of the table, and never the table's last eighth.
    /// </summary>
    public bool TryAdmit(string key, int clients)
    {
        bool hasRoom = _byKey.TryGetValue(key, out Tally? tally) && tally.Clients - tally.Idle < Limits.MaxClientsPerKey
            && tally.Clients < options.MaxClients / 4 && clients < options.MaxClients / 8 * 7;
        if (hasRoom)
            tally!.Add(idleSince: null);
        return hasRoom;
    }

    private static bool IsIdleAnonymous(ClientRecord client) =>
        !client.IsPresent && client.Subscriptions.Count == 0 && (client.IsGoneForGood || Scope.IsAnonymous(client.Name));

    private sealed class Tally
    {
        // The mean of the idle clients' last contacts splits off the older ones without a sort.
        private Int128 _sumOfLastSeen;

        public int Clients { get; private set; }

        public int Idle { get; private set; }

        public int Evicted { get; set; }

        public void Add(long? idleSince)
        {
            Clients++;
            Idle += idleSince is null ? 0 : 1;
            _sumOfLastSeen += idleSince ?? 0;
        }

        public bool IsOld(ClientRecord client) => (Int128)client.LastSeen * Idle <= _sumOfLastSeen;
    }
}
