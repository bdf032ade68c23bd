using HarakaMQ.Client.Core;
using HarakaMQ.Client.Runtime;

namespace HarakaMQ.Client.Api.Channels;

/// <summary>Feeds one prefetch buffer to the app, and stops so that no handler's ack is lost and none waits for itself.</summary>
internal abstract class PrefetchReader
{
    private readonly TaskCompletionSource _stopped = new(TaskCreationOptions.RunContinuationsAsynchronously);

    protected PrefetchReader(ChannelBase channel, PrefetchBuffer buffer, int workers)
    {
        Channel = channel;
        PrefetchBuffer = buffer;
        Workers = [.. Enumerable.Range(0, workers).Select(_ => new HandlerWorker(channel.Runtime, buffer))];
    }

    public PrefetchBuffer PrefetchBuffer { get; }

    /// <summary>The handlers that may be waiting for the caller.</summary>
    public IEnumerable<Task> HandlersOfCaller => Workers.Where(worker => worker.MayAwaitCaller).Select(worker => worker.Finished);

    protected ChannelBase Channel { get; }

    protected ClientRuntime Runtime => Channel.Runtime;

    protected HandlerWorker[] Workers { get; }

    protected Task Stopped => _stopped.Task;

    /// <summary>Lets running handlers finish, briefly, and then returns what is unacknowledged to the queue.</summary>
    /// <param name="cancellationToken">Ends the waiting early.</param>
    public Task StopAsync(CancellationToken cancellationToken) => StopAsync(waitsForCaller: false, cancellationToken);

    /// <param name="waitsForCaller">Set if the handler that asked for this does not await the result.</param>
    /// <param name="cancellationToken">Ends the waiting early.</param>
    public async Task StopAsync(bool waitsForCaller, CancellationToken cancellationToken)
    {
        lock (Runtime.Gate)
        {
            _stopped.TrySetResult();
            PrefetchBuffer.Close();
            Runtime.WakeReaders(PrefetchBuffer);
        }

        // If the closing code runs on a handler's thread because the handler resumed it, the handler is done with its message. It may
        // never return, since that code can be the end of Main, so its message is acked here.
        HandlerWorker? caller = Array.Find(Workers, worker => worker.IsBlockedByCaller);
        caller?.Settle();
        Task released = ReleaseAfterAsync(
            Task.WhenAll(Workers.Where(worker => worker != caller).Select(worker => worker.Finished)), cancellationToken);
        if (waitsForCaller || await HandlerWorker.EndWithoutCallerAsync(Task.WhenAll(HandlersOfCaller)).ConfigureAwait(false))
            await released.ConfigureAwait(false);
    }

    /// <summary>The token that ended a handler, unless that is known to be a timeout's.</summary>
    protected static CancellationToken? CancelledBy(Exception failure) =>
        failure is OperationCanceledException { CancellationToken.IsCancellationRequested: true, InnerException: not TimeoutException } it
            ? it.CancellationToken
            : null;

    private async Task ReleaseAfterAsync(Task handlers, CancellationToken cancellationToken)
    {
        await handlers.WaitAsync(Channel.HandlerGrace, cancellationToken).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        Runtime.Cancel(PrefetchBuffer, releases: true);
        Channel.Forget(this);
    }
}
