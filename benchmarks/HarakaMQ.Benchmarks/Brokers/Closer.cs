namespace HarakaMQ.Benchmarks.Brokers;

internal sealed class Closer(Func<ValueTask> close) : IAsyncDisposable
{
    public ValueTask DisposeAsync() => close();
}
