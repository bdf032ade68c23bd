using HarakaMQ.Client.Core;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Client.Api.Topics;

// What happens from the moment that a handler throws.
internal sealed partial class Subscription
{
    private static readonly TimeSpan LongestRetryDelay = TimeSpan.FromMinutes(5);
    private static readonly TimeSpan LeaseCheckInterval = TimeSpan.FromMilliseconds(250);

    private readonly StalledKeys _stalled = new();

    // A message keeps its place while it is tried again, so the order holds unless it has to be parked. A group goes on with other keys.
    private async Task<bool> TryClearStallsAsync(Func<Message, ValueTask> handler)
    {
        while (!Stopped.IsCompleted && Runtime.IsOpen)
        {
            Task? arrival = null;
            if (_stalled.IsEmpty)
                return true;

            if (_stalled.NextAt - DeviceClock.Now is not { Ticks: > 0 } pause)
                await RetryAsync(handler, _stalled.TakeNext()).ConfigureAwait(false);
            else if (options?.Group is not null && Runtime.TryTake(PrefetchBuffer, out _current, out arrival))
                await HandleOrDeferAsync(handler).ConfigureAwait(false);
            else
                await PauseAsync(arrival is null ? Stopped : Task.WhenAny(Stopped, arrival), pause).ConfigureAwait(false);
        }

        return false;
    }

    // Timers count whole milliseconds, and a shorter pause would spin.
    private static async Task PauseAsync(Task interruption, TimeSpan pause) =>
        await interruption.WaitAsync(pause + TimeSpan.FromMilliseconds(1)).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);

    private async Task HandleOrDeferAsync(Func<Message, ValueTask> handler)
    {
        Stall? stall = _current.Receipt.NeedsSettling ? _stalled.Find(KeyOf(_current)) : null;
        if (stall is not null && stall.Consumer != _current.Consumer)
        {
            Return(stall);
            stall.Consumer = _current.Consumer;
        }

        if (stall is not null)
            stall.Messages.Enqueue(_current);
        else if (await TryHandleAsync(handler, isRetry: false).ConfigureAwait(false) is { } failure)
            BeginStall(failure);
    }

    private async Task RetryAsync(Func<Message, ValueTask> handler, Stall stall)
    {
        _current = stall.Messages.Peek();
        (long consumer, Instant doubtfulAt) = ReadLease();
        if (PrefetchBuffer.IsGroup && consumer != stall.Consumer)
            GiveUp(stall);
        else if (PrefetchBuffer.IsGroup && DeviceClock.Now >= doubtfulAt)
            _stalled.Schedule(stall, DeviceClock.Now + LeaseCheckInterval);
        else if (await TryHandleAsync(handler, isRetry: stall.Attempts > 0).ConfigureAwait(false) is { } failure)
            HandleFailure(stall, failure);
        else
            MoveOn(stall);
    }

    private async Task<Exception?> TryHandleAsync(Func<Message, ValueTask> handler, bool isRetry)
    {
        Worker.BeginDelivery(_current.Receipt);
        try
        {
            if (DeviceClock.Now <= _current.ExpiresAt)
                await Call(handler, _current.ToMessage(isRetry: isRetry)).ConfigureAwait(false);
            Acknowledge();
            return null;
        }
        catch (Exception error)
        {
            return error;
        }
    }

    private void BeginStall(Exception failure)
    {
        // An at-most-once message has had its one attempt.
        if (!_current.Receipt.NeedsSettling)
        {
            Report(failure);
            return;
        }

        Stall stall = _stalled.Add(KeyOf(_current));
        stall.Messages.Enqueue(_current);
        stall.Consumer = _current.Consumer;
        HandleFailure(stall, failure);
    }

    private void HandleFailure(Stall stall, Exception failure)
    {
        Report(failure);
        bool isCutShort = Stopped.IsCompleted || Channel.IsStopping || MayBeShutdown(failure, stall.Failure);
        stall.Attempts = Math.Min(stall.Attempts + 1, SubscribeOptions.Unlimited - 1);
        if (stall.Attempts >= MaxAttempts && !isCutShort)
        {
            Park($"The handler threw {MaxAttempts} time(s) on", failure.ToString(), $"The last failure: {failure.Message}");
            MoveOn(stall);
            return;
        }

        TimeSpan first = Channel.Settings.HandlerRetryDelay;
        stall.Delay = stall.Attempts == 1 && options?.MaxRetryDelay is null
            ? first
            : Durations.Min(stall.Attempts == 1 ? first : 2 * stall.Delay, options?.MaxRetryDelay ?? LongestRetryDelay);
        stall.Failure = failure;
        _stalled.Schedule(stall, DeviceClock.Now + stall.Delay);
    }

    private (long Consumer, Instant DoubtfulAt) ReadLease()
    {
        lock (Runtime.Gate)
            return (PrefetchBuffer.Request.Consumer, Runtime.Core.Consumers.LeaseDoubtfulAt);
    }

    private void GiveUp(Stall stall)
    {
        Return(stall);
        _stalled.Schedule(stall, DeviceClock.Now);
    }

    // The lease ended, and the group took these back. A requeue names the delivery, so it cannot touch what another holds now.
    private void Return(Stall stall)
    {
        while (stall.Messages.TryDequeue(out Delivered stale))
            Runtime.Settle(PrefetchBuffer, stale.Receipt, Disposition.Requeue);
        (stall.Attempts, stall.Failure) = (0, null);
    }

    private void MoveOn(Stall stall)
    {
        stall.Messages.Dequeue();
        (stall.Attempts, stall.Failure) = (0, null);
        _stalled.Schedule(stall, DeviceClock.Now);
    }

    private string KeyOf(in Delivered delivered) => options switch
    {
        { Group: not null, OrderBy: GroupOrder.Topic } => delivered.Metadata.RoutingKey,
        { Group: not null, OrderBy: GroupOrder.Publisher } => delivered.Origin.Publisher,
        { Group: not null } => delivered.Receipt.ToString(),
        _ => "",
    };

    private void Report(Exception failure)
    {
        Channel.ConnectionEvents.RaiseCallbackException(failure, $"a handler of '{Filter}'");
        Channel.ReportCallbackException(failure, $"a handler of '{Filter}'");
    }
}
