using HarakaMQ.Client.Core;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Client.Runtime;

/// <summary>Learns what came of its publishes, by its own sequence numbers. Called under the gate, so it must not wait.</summary>
internal interface IPublishObserver
{
    /// <summary>The broker refused or returned a publish. Called before the confirm of that publish.</summary>
    void HandleResult(ulong sequence, Reply reply, ReturnedMessage? returned);

    /// <summary>Whether the app is told of this very publish if it is refused, and so takes it back, as with RabbitMQ's nack.</summary>
    bool HandsBack(ulong sequence);

    void HandleConfirmed(ulong through);

    /// <summary>A full outbox gave these publishes up.</summary>
    void HandleDropped(ulong through);
}
