namespace HarakaMQ.Client.Api.RabbitMq.Consumers;

/// <summary>An event whose first handler can be waited for, so that no message is shown to nobody.</summary>
internal sealed class AwaitedEvent<THandler>
    where THandler : Delegate
{
    private readonly Lock _gate = new();
    private TaskCompletionSource _attached = new(TaskCreationOptions.RunContinuationsAsynchronously);

    public THandler? Handlers { get; private set; }

    /// <summary>Complete while there is a handler.</summary>
    public Task Attached => _attached.Task;

    public void Add(THandler handler)
    {
        lock (_gate)
        {
            Handlers = (THandler?)Delegate.Combine(Handlers, handler);
            if (Handlers is not null)
                _attached.TrySetResult();
        }
    }

    public void Remove(THandler handler)
    {
        lock (_gate)
        {
            Handlers = (THandler?)Delegate.Remove(Handlers, handler);
            if (Handlers is null && Attached.IsCompleted)
                _attached = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        }
    }
}
