namespace HarakaMQ.Client.Runtime;

/// <summary>Tasks that end when a rising count gets to their target. Targets only rise, and equal ones share a task.</summary>
internal sealed class Waiters
{
    private readonly Queue<(long Target, TaskCompletionSource Done)> _waiting = new();
    private (long Target, TaskCompletionSource? Done) _last;

    public Task WaitFor(long target, long count)
    {
        if (count >= target)
            return Task.CompletedTask;

        if (_last.Done is null || _last.Target != target)
        {
            _last = (target, new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously));
            _waiting.Enqueue((target, _last.Done));
        }

        return _last.Done.Task;
    }

    public void AdvanceTo(long count)
    {
        while (_waiting.TryPeek(out var first) && first.Target <= count)
            _waiting.Dequeue().Done.SetResult();
    }

    public void Fail(Exception error)
    {
        while (_waiting.TryDequeue(out var waiter))
        {
            waiter.Done.SetException(error);

            // Everyone who waited may have given up already, and that must not count as an unobserved failure.
            _ = waiter.Done.Task.Exception;
        }
    }
}
