using HarakaMQ.Client.Api.Channels;
using HarakaMQ.Client.Core;
using HarakaMQ.Client.Diagnostics;
using HarakaMQ.Client.Events;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Client.Api.Topics;

/// <summary>
/// Reads a topic subscription, for a handler or for <c>await foreach</c>. Each ack is saved before the app gets the next message.
/// </summary>
internal sealed partial class Subscription(ChannelBase channel, PrefetchBuffer buffer, string filter, SubscribeOptions? options)
    : PrefetchReader(channel, buffer, workers: 1), IMessageStream
{
    private Delivered _current;
    private int _enumerations;

    public string Filter => filter;

    /// <summary>By what <c>UnsubscribeAsync</c> finds it. Null for a group, which outlives its readers.</summary>
    public string? Name => options?.Group is null ? ((Subscribe)PrefetchBuffer.Request).Name : null;

    private int MaxAttempts => options?.Attempts ?? Channel.Settings.HandlerAttempts;

    private HandlerWorker Worker => Workers[0];

    public void Start(Func<Message, ValueTask> handler)
    {
        _enumerations = 1;
        lock (Runtime.Gate)
            Worker.Start(() => HandleAllAsync(handler));
    }

    public void Acknowledge() => Worker.Settle();

    public IAsyncEnumerator<Message> GetAsyncEnumerator(CancellationToken cancellationToken = default) => Tracing.IsOn
        ? new TracedMessages(ReadAsync(cancellationToken), () => Tracing.StartProcess(Filter, _current))
        : ReadAsync(cancellationToken);

    public ValueTask DisposeAsync() => new(StopAsync(CancellationToken.None));

    // A program that is stopping cancels every attempt with one token, while a timeout has a new token for each.
    private static bool MayBeShutdown(Exception failure, Exception? earlier) => CancelledBy(failure) is { } token
        && (earlier is not OperationCanceledException before || before.CancellationToken == token);

    private async IAsyncEnumerator<Message> ReadAsync(CancellationToken cancellationToken)
    {
        if (Interlocked.Increment(ref _enumerations) > 1)
            throw new InvalidOperationException($"The subscription to '{Filter}' can be read by one loop only. Subscribe again.");

        var left = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        Worker.Finished = left.Task;
        try
        {
            while (await MoveNextAsync(cancellationToken).ConfigureAwait(false))
            {
                yield return _current.ToMessage(PrefetchBuffer.IsTentative);
                Acknowledge();
            }

            if (Channel.CloseReason is { Initiator: not ShutdownInitiator.Application })
                Channel.ThrowIfClosed();
        }
        finally
        {
            ParkIfLeftTooOften(cancellationToken);
            left.SetResult();
            await DisposeAsync().ConfigureAwait(false);
        }
    }

    private ValueTask Call(Func<Message, ValueTask> handler, Message message) => Tracing.IsOn
        ? Worker.Call(
            static it => Tracing.ProcessAsync(it.Filter, it._current, it.handler, it.message), (Filter, _current, handler, message))
        : Worker.Call(handler, message);

    private async ValueTask<bool> MoveNextAsync(CancellationToken cancellationToken)
    {
        Task? wait;
        while (true)
        {
            cancellationToken.ThrowIfCancellationRequested();
            if (Runtime.TryTake(PrefetchBuffer, out _current, out wait))
                break;
            if (wait is null)
                return false;
            await wait.WaitAsync(cancellationToken).ConfigureAwait(false);
        }

        Worker.BeginDelivery(_current.Receipt);
        return true;
    }

    private async Task HandleAllAsync(Func<Message, ValueTask> handler)
    {
        while (await MoveNextAsync(CancellationToken.None).ConfigureAwait(false))
        {
            try
            {
                await Call(handler, _current.ToMessage()).ConfigureAwait(false);
                Acknowledge();
            }
            catch (Exception error)
            {
                BeginStall(error);
                if (!await TryClearStallsAsync(handler).ConfigureAwait(false))
                    return;
            }
        }
    }

    // The exception that ends a loop never reaches the enumerator, so the broker's count of deliveries stands in for the attempts.
    private void ParkIfLeftTooOften(CancellationToken cancellationToken)
    {
        int deliveries = _current.Receipt.DeliveryCount;
        bool isCutShort = Stopped.IsCompleted || Channel.IsStopping || cancellationToken.IsCancellationRequested;
        if (deliveries >= Math.Max(2, MaxAttempts) && !isCutShort)
        {
            Park(
                $"After {deliveries} deliveries, an 'await foreach' was left without acknowledging",
                $"An 'await foreach' was left at this message, by an exception or a break, on delivery {deliveries}.",
                "Call Acknowledge before a break.");
        }
    }

    private void Park(string lead, string reason, string remark)
    {
        if (!Worker.TryPark(reason))
            return;

        string client = options?.Group is { } group
            ? Names.GroupPrefix + group
            : Scope.Label(Scope.ClientName(Runtime.Core.KeyName, Runtime.Core.Outbox.ClientId));
        string text = $"{lead} a message to '{_current.Metadata.RoutingKey}', which is now in the queue '{Names.ParkedQueue(client)}'. "
            + remark;
        lock (Runtime.Gate)
            Runtime.LastParked = (DeviceClock.Now, text);
        Channel.ConnectionEvents.Warn(WarningKind.MessageParked, text);
    }
}
