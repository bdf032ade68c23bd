namespace HarakaMQ.Benchmarks.Brokers;

internal delegate void Receiver(ReadOnlySpan<byte> body);

/// <summary>A running broker or cluster, and its own .NET client. The servers end with the worker's process namespace.</summary>
internal interface IBroker
{
    string Version { get; }

    /// <summary>Creates the topic, exchange or stream through which each subscriber gets every message.</summary>
    Task<ITopic> CreateTopicAsync(string name, Shape shape);
}

/// <summary>A broker whose client can ask and answer.</summary>
internal interface IRequestBroker
{
    /// <summary>Connects a caller, and a service that sends each request's body back.</summary>
    /// <param name="name">The service's topic or queue.</param>
    /// <param name="isDurable">Whether both ways are synced. Only HarakaMQ is asked for that.</param>
    Task<Caller> OpenEchoAsync(string name, bool isDurable);
}

/// <summary>Makes one round trip, and gives the length of the reply.</summary>
internal sealed record Caller(Func<ReadOnlyMemory<byte>, Task<int>> CallAsync, params IAsyncDisposable[] Connections);

/// <summary>Every publisher and subscriber has a connection of its own. In a cluster they are at different followers.</summary>
internal interface ITopic : IAsyncDisposable
{
    Task<IPublisher> OpenPublisherAsync(string host, int index);

    /// <summary>Completes once the broker has the subscription.</summary>
    Task<IAsyncDisposable> SubscribeAsync(string host, int index, Receiver receive);
}

internal interface IPublisher : IAsyncDisposable
{
    /// <summary>Waits only for room among the unconfirmed messages. The body may be reused afterwards.</summary>
    ValueTask PublishAsync(ReadOnlyMemory<byte> body);

    Task WaitForConfirmsAsync();
}
