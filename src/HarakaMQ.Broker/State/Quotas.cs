using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.State;

internal enum QuotaKind
{
    Clients = 0,
    Queues = 1,
    Bindings = 2,
    Exchanges = 3,
}

/// <summary>
/// Counts what each access key has made, or each client where there are no keys, so that none can use up what the broker has for
/// all. A binding counts for whoever made its queue.
/// </summary>
internal sealed class Quotas
{
    private static readonly int[] Caps = [Limits.MaxClientsPerKey, 65_536, 131_072, 4096];

    private readonly Dictionary<(string Account, QuotaKind What), int> _counts = [];

    /// <summary>Null if there is room for one more.</summary>
    public Reply? CheckRoom(string? account, QuotaKind what) =>
        account is not null && _counts.GetValueOrDefault((account, what)) >= Caps[(int)what]
        ? Refusals.TooMany($"{what.ToString().ToLowerInvariant()} for one key or client", Caps[(int)what])
        : null;

    public void Add(string? account, QuotaKind what, int count)
    {
        if (account is not null && (_counts[(account, what)] = _counts.GetValueOrDefault((account, what)) + count) == 0)
            _counts.Remove((account, what));
    }
}
