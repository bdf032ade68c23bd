namespace HarakaMQ.Benchmarks.Platform;

/// <summary>A count that one thread raises, and for whose value one other can wait.</summary>
internal sealed class AwaitableCounter
{
    private TaskCompletionSource? _waiter;
    private long _awaited = long.MaxValue;
    private long _value;

    public long Value => Volatile.Read(ref _value);

    public void Add(long amount)
    {
        if (Interlocked.Add(ref _value, amount) < Volatile.Read(ref _awaited))
            return;

        lock (this)
            WakeIfDue();
    }

    public Task WaitForAsync(long value)
    {
        if (Value >= value)
            return Task.CompletedTask;

        lock (this)
        {
            _waiter = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
            Interlocked.Exchange(ref _awaited, value);
            WakeIfDue();
            return _waiter.Task;
        }
    }

    private void WakeIfDue()
    {
        if (Value < _awaited)
            return;

        _awaited = long.MaxValue;
        _waiter!.SetResult();
    }
}
