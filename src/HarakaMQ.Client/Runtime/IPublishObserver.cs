using HarakaMQ.Client.Core;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Client.Runtime;

/// <summary>Learns what came of its publishes, by its own sequence numbers. Called under the gate, so it must not wait.</summary>
internal interface IPublishObserver
{
    /// <summary>The broker refused or returned a publish. Called before the confirm of that publish.</summary>
    void HandleResult(ulong sequence, Reply reply, ReturnedMessage? returned);

    void HandleConfirmed(ulong through);

    /// <summary>A full outbox gave these publishes up.</summary>
    void HandleDropped(ulong through);
}
