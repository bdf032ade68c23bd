namespace HarakaMQ.Client;

/// <summary>A subscription's handler as a service. Each message is handled in a scope of its own.</summary>
public interface IMessageHandler
{
    /// <summary>Its return acknowledges the message. The token is cancelled when the host stops.</summary>
    Task HandleAsync(Message message, CancellationToken cancellationToken);
}

/// <summary>A handler of requests as a service. Each request is handled in a scope of its own.</summary>
public interface IRequestHandler
{
    /// <summary>Returns the reply's body. The token is cancelled when the host stops.</summary>
    Task<ReadOnlyMemory<byte>> HandleAsync(Message request, CancellationToken cancellationToken);
}
