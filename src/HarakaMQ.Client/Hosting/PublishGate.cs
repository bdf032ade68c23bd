using System.Globalization;
using HarakaMQ.Client.Core;
using HarakaMQ.Client.Exceptions;

namespace HarakaMQ.Client.Hosting;

/// <summary>Holds publishes back while the outbox is full, and saves them in the order of the calls. Used under the gate.</summary>
internal sealed class PublishGate(ClientCore core, ConnectionFactory settings, Lock gate)
{
    private const int MaxWaiting = 100_000;

    private readonly LinkedList<Waiting> _waiting = new();

    // A message of any size fits an outbox that is under its limit, so that none can wait for ever.
    private bool HasRoom => core.Outbox.Publishes.UnconfirmedBytes < settings.MaxOutboxBytes;

    public ValueTask Publish(string topic, ReadOnlyMemory<byte> body, CancellationToken cancellationToken)
    {
        if (_waiting.Count == 0 && HasRoom)
        {
            Save(topic, body);
            return ValueTask.CompletedTask;
        }

        core.Commands.CheckPublish(topic, body.Length);
        if (settings.WhenOutboxFull == OutboxFullMode.Throw || _waiting.Count == MaxWaiting)
        {
            throw new OutboxFullException(string.Create(
                CultureInfo.InvariantCulture,
                $"Not sent: the outbox is at its limit of {settings.MaxOutboxBytes:N0} bytes. Wait for confirms, or raise MaxOutboxBytes."));
        }

        var saved = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        return new ValueTask(WaitAsync(_waiting.AddLast(new Waiting(topic, body, saved)), cancellationToken));
    }

    /// <summary>Saves the waiting publishes for which there is room now. True if there were any.</summary>
    public bool Admit()
    {
        bool any = false;
        for (; _waiting.First is { Value: var next } && HasRoom; any = true)
        {
            _waiting.RemoveFirst();
            try
            {
                Save(next.Topic, next.Body);
                next.Saved.SetResult();
            }
            catch (OutboxException error)
            {
                next.Saved.SetException(error);
            }
        }

        return any;
    }

    public void Fail(Exception error)
    {
        foreach (Waiting waiting in _waiting)
            waiting.Saved.SetException(error);
        _waiting.Clear();
    }

    private void Save(string topic, ReadOnlyMemory<byte> body)
    {
        try
        {
            core.Commands.Publish(topic, body.Span);
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException)
        {
            throw new OutboxException($"Not sent: the outbox could not be written. {error.Message}", error);
        }
    }

    private async Task WaitAsync(LinkedListNode<Waiting> place, CancellationToken cancellationToken)
    {
        CancellationTokenRegistration registration = cancellationToken.Register(() =>
        {
            lock (gate)
            {
                if (place.List is null)
                    return;

                _waiting.Remove(place);
                place.Value.Saved.SetCanceled(cancellationToken);
            }
        });
        await using (registration.ConfigureAwait(false))
            await place.Value.Saved.Task.ConfigureAwait(false);
    }

    private sealed record Waiting(string Topic, ReadOnlyMemory<byte> Body, TaskCompletionSource Saved);
}
