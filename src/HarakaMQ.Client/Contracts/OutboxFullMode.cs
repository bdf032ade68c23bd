namespace HarakaMQ.Client;

/// <summary>What a publish does when the outbox is at <see cref="ConnectionFactory.MaxOutboxBytes"/>, or its disk is full.</summary>
public enum OutboxFullMode
{
    /// <summary>Waits until confirms have made room.</summary>
    Wait,

    /// <summary>Throws an <see cref="Exceptions.OutboxFullException"/>.</summary>
    Throw,

    /// <summary>
    /// Gives up the oldest messages, and raises <see cref="Events.WarningKind.OldestDropped"/>. A <c>noWait</c> declaration is never
    /// given up, so a publish throws while one is the oldest.
    /// </summary>
    DropOldest,
}
