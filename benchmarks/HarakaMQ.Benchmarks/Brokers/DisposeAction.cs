namespace HarakaMQ.Benchmarks.Brokers;

/// <summary>Runs an action when it is disposed.</summary>
internal sealed class DisposeAction(Func<ValueTask> close) : IAsyncDisposable
{
    public ValueTask DisposeAsync() => close();
}
