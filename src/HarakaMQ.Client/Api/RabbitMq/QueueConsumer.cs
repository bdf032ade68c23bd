using HarakaMQ.Client.Api.Channels;
using HarakaMQ.Client.Core;
using HarakaMQ.Client.Diagnostics;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Client.Api.RabbitMq;

/// <summary>Feeds one RabbitMQ-style consumer. A handler runs only with one of its channel's dispatch permits.</summary>
internal sealed class QueueConsumer(
    ChannelBase channel, ChannelConsumers consumers, PrefetchBuffer buffer, string tag, bool autoAck, IAsyncBasicConsumer consumer)
    : PrefetchReader(channel, buffer, consumers.Concurrency)
{
    private volatile bool _cancelledByApp;
    private int _running;
    private (CancellationToken Token, Receipt? Receipt) _lastCancelled;

    private bool MayKeepPermit =>
        !consumers.Permits.AreWanted && HandlerAttached.IsCompleted && !PrefetchBuffer.IsClosed && !Channel.Closing.IsCancellationRequested;

    private Task HandlerAttached => (consumer as IEventingConsumer)?.HandlerAttached ?? Task.CompletedTask;

    public void Start()
    {
        _running = Workers.Length;
        Task begun = Task.Run(
            () => NotifyAsync(null, nameof(consumer.HandleBasicConsumeOkAsync), () => consumer.HandleBasicConsumeOkAsync(tag)));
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
            await NotifyAsync(worker, nameof(consumer.HandleBasicCancelOkAsync), () => consumer.HandleBasicCancelOkAsync(tag))
                .ConfigureAwait(false);
        }
        else if ((Channel.ClosingReason ?? Runtime.EndReason) is { } reason)
        {
            await NotifyAsync(
                worker, nameof(consumer.HandleChannelShutdownAsync), () => consumer.HandleChannelShutdownAsync(Channel, reason))
                .ConfigureAwait(false);
        }
        else
        {
            await NotifyAsync(worker, nameof(consumer.HandleBasicCancelAsync), () => consumer.HandleBasicCancelAsync(tag))
                .ConfigureAwait(false);
        }

        if (!Stopped.IsCompleted && !Workers.Any(it => it.HasAbandoned))
            Channel.Forget(this);
    }

    /// <summary>Returns what to wait for when nothing more is ready, or null when nothing more will be.</summary>
    private async Task<Task?> DeliverReadyAsync(HandlerWorker worker)
    {
        while (true)
        {
            if (HandlerAttached is { IsCompleted: false } attached)
                return Runtime.WhenChanged(PrefetchBuffer) is { } changed ? Task.WhenAny(attached, changed) : null;

            // The handler that holds the permit may be the one that is closing the channel.
            if (PrefetchBuffer.IsClosed || !await consumers.Permits.TryAcquireAsync(Channel.Closing).ConfigureAwait(false))
                return null;

            try
            {
                do
                {
                    if (!consumers.TryTake(PrefetchBuffer, autoAck, out Delivered delivered, out ulong deliveryTag, out Task? wait))
                        return wait;
                    if (autoAck)
                        worker.BeginDelivery(delivered.Receipt);
                    await worker.Call(static it => it.Self.Deliver(it.deliveryTag, it.delivered), (Self: this, deliveryTag, delivered))
                        .ConfigureAwait(false);
                    if (autoAck)
                        worker.Settle();
                }
                while (MayKeepPermit);
            }
            catch (Exception error)
            {
                if (Channel.IsStopping)
                    worker.Abandon();
                else if (autoAck && CancelledBy(error) is { } token)
                    HoldCancelled(worker, token);
                Channel.ReportCallbackException(error, nameof(consumer.HandleBasicDeliverAsync));
            }
            finally
            {
                // As in RabbitMQ, an automatic ack does not otherwise depend on how the handler ended.
                worker.Settle();
                consumers.Permits.Release();
            }
        }
    }

    // A program that is stopping cancels every handler with one token, while a timeout has a new token each time. So a cancelled
    // message is acknowledged only once another token has shown that it timed out.
    private void HoldCancelled(HandlerWorker worker, CancellationToken token)
    {
        lock (Runtime.Gate)
        {
            Receipt? abandoned = worker.Abandon();
            bool isSameToken = _lastCancelled.Token == token;
            if (!isSameToken && _lastCancelled.Receipt is { } timedOut)
                Runtime.Settle(PrefetchBuffer, timedOut, Disposition.Acknowledge);
            _lastCancelled = (token, isSameToken ? null : abandoned);
        }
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

    // Takes no permit: a handler that closes the channel waits for these, and would otherwise wait for itself.
    private async Task NotifyAsync(HandlerWorker? worker, string context, Func<Task> notify)
    {
        try
        {
            await (worker?.Call(static call => call(), notify) ?? notify()).ConfigureAwait(false);
        }
        catch (Exception error)
        {
            Channel.ReportCallbackException(error, context);
        }
    }
}
