using HarakaMQ.Client.Core;

namespace HarakaMQ.Client.Hosting.Channels;

/// <summary>Feeds one inbox to the app, and stops so that no handler's ack is lost and none waits for itself.</summary>
internal abstract class InboxReader
{
    private readonly TaskCompletionSource _stopped = new(TaskCreationOptions.RunContinuationsAsynchronously);

    protected InboxReader(Channel channel, PrefetchBuffer inbox, int slots)
    {
        (Channel, PrefetchBuffer) = (channel, inbox);
        Slots = [.. Enumerable.Range(0, slots).Select(_ => new HandlerSlot(channel.Runtime, inbox))];
    }

    public PrefetchBuffer PrefetchBuffer { get; }

    /// <summary>The handlers that may be waiting for the caller.</summary>
    public IEnumerable<Task> HandlersOfCaller => Slots.Where(slot => slot.MayAwaitCaller).Select(slot => slot.Finished);

    protected Channel Channel { get; }

    protected ClientRuntime Runtime => Channel.Runtime;

    protected HandlerSlot[] Slots { get; }

    protected Task Stopped => _stopped.Task;

    /// <summary>Lets running handlers finish, briefly, and then returns what is unacknowledged to the queue.</summary>
    /// <param name="cancellationToken">Cuts the waiting short.</param>
    public Task StopAsync(CancellationToken cancellationToken) => StopAsync(waitsForCaller: false, cancellationToken);

    /// <param name="waitsForCaller">Set if the handler that asked for this does not await the result.</param>
    /// <param name="cancellationToken">Cuts the waiting short.</param>
    public async Task StopAsync(bool waitsForCaller, CancellationToken cancellationToken)
    {
        lock (Runtime.Gate)
        {
            _stopped.TrySetResult();
            PrefetchBuffer.Close();
            Runtime.WakeReaders(PrefetchBuffer);
        }

        // A handler that has resumed the code that closes has done with its message, and may never return: that code can be the end of
        // Main.
        HandlerSlot? caller = Array.Find(Slots, slot => slot.IsBlockedByCaller);
        caller?.Settle();
        Task released = ReleaseAfterAsync(
            Task.WhenAll(Slots.Where(slot => slot != caller).Select(slot => slot.Finished)), cancellationToken);
        if (waitsForCaller || await HandlerSlot.EndWithoutCallerAsync(Task.WhenAll(HandlersOfCaller)).ConfigureAwait(false))
            await released.ConfigureAwait(false);
    }

    private async Task ReleaseAfterAsync(Task handlers, CancellationToken cancellationToken)
    {
        await handlers.WaitAsync(Channel.Connection.HandlerGrace, cancellationToken).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        Runtime.Cancel(PrefetchBuffer, releases: true);
        Channel.Forget(this);
    }
}
