using System.Globalization;
using HarakaMQ.Client.Core;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Client.Hosting;

/// <summary>Something for the stream of publishes: a message, or a declaration that waits for no answer.</summary>
internal readonly record struct Posting(
    Envelope Envelope, ReadOnlyMemory<byte> Body, Declaration? Declaration = null, Sender Sender = default);

/// <summary>Holds publishes back while the outbox is full, and saves them in the order of the calls. Used under the gate.</summary>
internal sealed class PublishGate(ClientCore core, PublishLedger ledger, ConnectionFactory settings, Lock gate)
{
    private const int MaxWaiting = 100_000;

    private readonly LinkedList<Waiting> _waiting = new();

    /// <summary>Ends when every call so far has been saved, or has failed.</summary>
    public Task AllSaved => _waiting.Last?.Value.Saved.Task ?? Task.CompletedTask;

    // A message of any size fits an outbox that is under its limit, so that none can wait for ever.
    private bool HasRoom => core.Outbox.Publishes.UnconfirmedBytes < settings.MaxOutboxBytes;

    public ValueTask Post(in Posting posting, CancellationToken cancellationToken)
    {
        if (_waiting.Count == 0 && HasRoom)
        {
            Save(posting);
            return ValueTask.CompletedTask;
        }

        if (posting.Declaration is null)
            core.Commands.CheckPublish(posting.Envelope, posting.Body.Length);
        if (settings.WhenOutboxFull == OutboxFullMode.Throw || _waiting.Count == MaxWaiting)
        {
            throw new OutboxFullException(string.Create(
                CultureInfo.InvariantCulture,
                $"Not sent: the outbox is full at {settings.MaxOutboxBytes:N0} bytes. Wait for confirms, or raise MaxOutboxBytes."));
        }

        var saved = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        return new ValueTask(WaitAsync(_waiting.AddLast(new Waiting(posting, saved)), cancellationToken));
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
                Save(next.Posting);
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

    private void Save(in Posting posting)
    {
        try
        {
            long number = posting.Declaration is { } declaration
                ? core.Commands.DeclareAmongPublishes(declaration)
                : core.Commands.Publish(posting.Envelope, posting.Body.Span);
            if (posting.Sender.Owner is not null)
                ledger.Add(number, posting.Sender);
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

    private sealed record Waiting(Posting Posting, TaskCompletionSource Saved);
}
