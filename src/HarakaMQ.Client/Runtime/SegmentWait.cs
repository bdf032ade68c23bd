namespace HarakaMQ.Client.Runtime;

/// <summary>
/// Blocks the app's threads, outside the gate, while what they saved waits for a segment of the outbox. A call thus still returns with
/// its command on disk and in order, even if the app does not await it, and a slow disk holds up nobody else.
/// </summary>
internal sealed class SegmentWait(Lock gate)
{
    private volatile TaskCompletionSource? _ready;

    /// <summary>Call under the gate.</summary>
    public void Update(bool isWaiting)
    {
        if (isWaiting)
        {
            _ready ??= new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        }
        else if (_ready is { } ready)
        {
            _ready = null;
            ready.SetResult();
        }
    }

    /// <summary>Returns at once under the gate, which the disk job needs. The outermost holder must call again after leaving it.</summary>
    public void Block(CancellationToken cancellationToken = default)
    {
        if (_ready is not { } ready || gate.IsHeldByCurrentThread)
            return;

        try
        {
            ready.Task.Wait(cancellationToken);
        }
        catch (OperationCanceledException)
        {
            // The caller's own task reports the cancellation.
        }
    }
}
