namespace HarakaMQ.Client;

/// <summary>A subscription being read. Disposing it stops the reading; a durable subscription goes on collecting messages.</summary>
public interface ISubscription : IAsyncDisposable
{
    /// <summary>The filter that it was made with.</summary>
    string Filter { get; }
}

/// <summary>
/// A subscription read with one <c>await foreach</c>. Going on to the next message acknowledges the last. Leaving the loop
/// disposes the subscription and acknowledges nothing, because a <c>break</c> cannot be told from an exception.
/// </summary>
public interface IMessageStream : ISubscription, IAsyncEnumerable<Message>
{
    /// <summary>Acknowledges the current message now. Call it before a <c>break</c>, or that message comes again.</summary>
    void Acknowledge();
}
