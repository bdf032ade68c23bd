using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.State;

internal enum QuotaKind
{
    Clients = 0,
    Queues = 1,
    Bindings = 2,
    Exchanges = 3,

    /// <summary>The results that an account's clients have yet to read, beyond the few that each may always have.</summary>
    Results = 4,
}

/// <summary>
/// Counts what each access key has made, or each client where there are no keys, so that none can use up what the broker has for
/// all. A binding counts for whoever made its queue.
/// </summary>
internal sealed class Quotas
{
    private static readonly int[] Caps = [Limits.MaxClientsPerKey, 65_536, 131_072, 4096, 32_768];

    private readonly Dictionary<(string Account, QuotaKind What), int> _counts = [];

    public bool HasRoom(string? account, QuotaKind what) => account is null || _counts.GetValueOrDefault((account, what)) < Caps[(int)what];

    /// <summary>Null if there is room for one more.</summary>
    public Reply? CheckRoom(string? account, QuotaKind what) =>
        HasRoom(account, what) ? null : Refusals.TooMany($"{what.ToString().ToLowerInvariant()} for one key or client", Caps[(int)what]);

    public void Add(string? account, QuotaKind what, int count)
    {
        if (account is null || count == 0)
            return;

        int total = _counts[(account, what)] = _counts.GetValueOrDefault((account, what)) + count;
        Invariant.Assert(total >= 0, "An account is credited only what it was charged.");
        if (total == 0)
            _counts.Remove((account, what));
    }
}
