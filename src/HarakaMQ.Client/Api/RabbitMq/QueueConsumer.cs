using HarakaMQ.Client.Api.Channels;
using HarakaMQ.Client.Core;
using HarakaMQ.Client.Diagnostics;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Client.Api.RabbitMq;

/// <summary>Feeds one RabbitMQ-style consumer. The consumers of a channel take turns, so that their handlers do not overlap.</summary>
internal sealed class QueueConsumer(
    ChannelBase channel, ChannelConsumers consumers, PrefetchBuffer inbox, string tag, bool autoAck, IAsyncBasicConsumer consumer)
    : PrefetchReader(channel, inbox, consumers.Concurrency)
{
    private volatile bool _cancelledByApp;
    private int _running;

    private SemaphoreSlim Turns => consumers.Turns;

    private Task HandlerAttached => (consumer as IEventingConsumer)?.HandlerAttached ?? Task.CompletedTask;

    public void Start()
    {
        _running = Workers.Length;
        Task begun = Task.Run(
            () => TellAsync(null, nameof(consumer.HandleBasicConsumeOkAsync), () => consumer.HandleBasicConsumeOkAsync(tag)));
        Array.ForEach(Workers, worker => worker.Start(() => RunAsync(worker, begun)));
    }

    public void Cancel()
    {
        _cancelledByApp = true;
        Runtime.Cancel(PrefetchBuffer, releases: false);
    }

    private async Task RunAsync(HandlerWorker worker, Task begun)
    {
        await begun.ConfigureAwait(false);
        while (await DeliverReadyAsync(worker).ConfigureAwait(false) is { } wait)
            await wait.ConfigureAwait(false);
        if (Interlocked.Decrement(ref _running) > 0)
            return;

        consumers.HandleEnded(tag, this);
        if (_cancelledByApp)
        {
            await TellAsync(worker, nameof(consumer.HandleBasicCancelOkAsync), () => consumer.HandleBasicCancelOkAsync(tag))
                .ConfigureAwait(false);
        }
        else if ((Channel.ClosingReason ?? Runtime.EndReason) is { } reason)
        {
            await TellAsync(worker, nameof(consumer.HandleChannelShutdownAsync), () => consumer.HandleChannelShutdownAsync(Channel, reason))
                .ConfigureAwait(false);
        }
        else
        {
            await TellAsync(worker, nameof(consumer.HandleBasicCancelAsync), () => consumer.HandleBasicCancelAsync(tag))
                .ConfigureAwait(false);
        }

        if (!Stopped.IsCompleted)
            Channel.Forget(this);
    }

    /// <summary>Returns what to wait for when nothing more is ready, or null when nothing more will be.</summary>
    private async Task<Task?> DeliverReadyAsync(HandlerWorker worker)
    {
        while (true)
        {
            if (HandlerAttached is { IsCompleted: false } attached)
                return Runtime.WhenChanged(PrefetchBuffer) is { } changed ? Task.WhenAny(attached, changed) : null;
            if (PrefetchBuffer.IsClosed || !await TryTakeTurnAsync().ConfigureAwait(false))
                return null;

            try
            {
                if (!consumers.TryTake(PrefetchBuffer, autoAck, out Delivered delivered, out ulong deliveryTag, out Task? wait))
                    return wait;
                if (autoAck)
                    worker.Owe(delivered.Receipt);
                await worker.Call(static it => it.Self.Deliver(it.deliveryTag, it.delivered), (Self: this, deliveryTag, delivered))
                    .ConfigureAwait(false);
            }
            catch (Exception error)
            {
                Channel.ReportCallbackException(error, nameof(consumer.HandleBasicDeliverAsync));
            }
            finally
            {
                // As in RabbitMQ, an automatic ack does not depend on how the handler ended.
                worker.Settle();
                Turns.Release();
            }
        }
    }

    // The handler that has the turn may be the one that is closing the channel.
    private async ValueTask<bool> TryTakeTurnAsync()
    {
        Task turn = Turns.WaitAsync(Channel.Closing);
        await turn.ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        return turn.IsCompletedSuccessfully;
    }

    private Task Deliver(ulong deliveryTag, in Delivered delivered) =>
        Tracing.IsOn ? DeliverTraced(deliveryTag, delivered) : CallConsumer(deliveryTag, delivered);

    private Task DeliverTraced(ulong deliveryTag, Delivered delivered) => Tracing.ProcessAsync(
        ((Consume)PrefetchBuffer.Request).Queue, delivered, it => new ValueTask(CallConsumer(deliveryTag, it)), delivered).AsTask();

    private Task CallConsumer(ulong deliveryTag, in Delivered delivered)
    {
        (string exchange, string routingKey, BasicProperties properties) = consumers.Describe(PrefetchBuffer, delivered);
        return consumer.HandleBasicDeliverAsync(
            tag, deliveryTag, delivered.Redelivered, exchange, routingKey, properties, delivered.Body, Channel.Closed);
    }

    // Not in turn: a handler that closes the channel waits for these, and would otherwise wait for itself.
    private async Task TellAsync(HandlerWorker? worker, string context, Func<Task> tell)
    {
        try
        {
            await (worker?.Call(static call => call(), tell) ?? tell()).ConfigureAwait(false);
        }
        catch (Exception error)
        {
            Channel.ReportCallbackException(error, context);
        }
    }
}
