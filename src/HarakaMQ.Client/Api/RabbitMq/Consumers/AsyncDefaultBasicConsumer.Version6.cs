using System.Runtime.CompilerServices;
using HarakaMQ.Client.Events;

namespace HarakaMQ.Client;

#pragma warning disable CS1591 // Each member is that of IAsyncBasicConsumer, which has the comment.

// RabbitMQ.Client 6's names. They are called only on a consumer that was made with a model.
public partial class AsyncDefaultBasicConsumer
{
    [OverloadResolutionPriority(-1)]
    public AsyncDefaultBasicConsumer(IModel model)
        : this(Api.RabbitMq.Blocking.Model.ChannelOf(model)) => Model = model;

    /// <summary>Consuming has ended, for whatever reason.</summary>
    public event AsyncEventHandler<ConsumerEventArgs>? ConsumerCancelled;

    /// <summary>Null unless it was made with one.</summary>
    public IModel Model { get; } = null!;

    public virtual Task HandleBasicConsumeOk(string consumerTag) => Task.CompletedTask;

    public virtual Task HandleBasicDeliver(
        string consumerTag, ulong deliveryTag, bool redelivered, string exchange, string routingKey, IBasicProperties properties,
        ReadOnlyMemory<byte> body) => Task.CompletedTask;

    public virtual Task HandleBasicCancelOk(string consumerTag) => OnCancel(consumerTag);

    public virtual Task HandleBasicCancel(string consumerTag) => OnCancel(consumerTag);

    public virtual Task HandleModelShutdown(object model, ShutdownEventArgs reason) => OnCancel(ConsumerTags);

    public virtual async Task OnCancel(params string[] consumerTags)
    {
        await OnCancelAsync(consumerTags).ConfigureAwait(false);
        await RaiseAsync(ConsumerCancelled, new ConsumerEventArgs(consumerTags)).ConfigureAwait(false);
    }

    private protected async Task RaiseAsync<TEvent>(AsyncEventHandler<TEvent>? handlers, TEvent arguments)
        where TEvent : AsyncEventArgs
    {
        foreach (AsyncEventHandler<TEvent> handler in Delegate.EnumerateInvocationList(handlers))
            await handler(this, arguments).ConfigureAwait(false);
    }
}
