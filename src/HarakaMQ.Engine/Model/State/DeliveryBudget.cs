namespace HarakaMQ.Engine.Model.State;

/// <summary>
/// The one budget for the entries of all delivery tables. A consumer may hold only a part of what is still free, as with a switch's
/// dynamic thresholds, so those that are stuck never take it all. It decides what is given out, so all members must have the same size.
/// </summary>
internal sealed class DeliveryBudget(int entries)
{
    /// <summary>About 36 MiB, with the sessions' lists of what is unsent.</summary>
    public const int DefaultEntries = 256 * 1024;

    // What a consumer may hold however full the budget is.
    private readonly int _least = Math.Max(1, entries / 8192);

    public long Used { get; set; }

    /// <summary>
    /// A subscription acks each message in turn, so a small share only slows it. A queue's consumer may wait for its whole prefetch
    /// before it acks, so half of the budget is kept for those.
    /// </summary>
    public bool HasRoom(Consumer consumer, bool isSubscription) =>
        consumer.HeldEntries < Math.Max(_least, isSubscription ? ((entries / 2) - Used) / 16 : entries - Used);
}
