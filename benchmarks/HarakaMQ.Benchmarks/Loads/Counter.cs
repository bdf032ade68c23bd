namespace HarakaMQ.Benchmarks.Loads;

/// <summary>A count with one writer and one waiter.</summary>
internal sealed class Counter
{
    private TaskCompletionSource? _reached;
    private long _awaited = long.MaxValue;
    private long _value;

    public long Value => Volatile.Read(ref _value);

    public void Add(long amount)
    {
        if (Interlocked.Add(ref _value, amount) < Volatile.Read(ref _awaited))
            return;

        lock (this)
            WakeIfReached();
    }

    public Task ReachAsync(long value)
    {
        if (Value >= value)
            return Task.CompletedTask;

        lock (this)
        {
            _reached = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
            Interlocked.Exchange(ref _awaited, value);
            WakeIfReached();
            return _reached.Task;
        }
    }

    private void WakeIfReached()
    {
        if (Value < _awaited)
            return;

        _awaited = long.MaxValue;
        _reached!.SetResult();
    }
}
