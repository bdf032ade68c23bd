using HarakaMQ.Client.Core;
using HarakaMQ.Client.Events;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Protocol;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.GuaranteedDelivery;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Client.Hosting;

/// <summary>Runs one outbox's <see cref="ClientCore"/> on real sockets, and turns its progress into tasks for the app's threads.</summary>
internal sealed class ClientRuntime : IDisposable
{
    private readonly OutboxFolder _folder;
    private readonly ConnectionFactory _settings;
    private readonly ClientCore _core;
    private readonly EndpointDriver _driver;
    private readonly BrokerAddresses _addresses;
    private readonly PublishGate _publishGate;
    private readonly Waiters _publishConfirms = new();
    private readonly Waiters _controlConfirms = new();
    private readonly Waiters _syncs = new();
    private readonly Dictionary<Inbox, TaskCompletionSource> _readers = [];
    private readonly Action<ClientEvent> _report;
    private readonly TaskCompletionSource<ShutdownEventArgs> _ended = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private volatile ShutdownEventArgs? _endReason;
    private string? _unreportedRefusal;

    /// <summary>Takes over <paramref name="folder"/>. <paramref name="report"/> is called under the gate, so it must not wait.</summary>
    public ClientRuntime(OutboxFolder folder, ConnectionFactory settings, HostAndPort[] brokers, Action<ClientEvent> report)
    {
        (_folder, _settings, _report) = (folder, settings, report);
        _core = new ClientCore(folder.Outbox, SystemServices.NextRandom, durable: settings.ClientId is not null, settings.KeepAlive);
        _addresses = new BrokerAddresses(brokers, _core.Dialer);
        _driver = new EndpointDriver("HarakaMQ client", _core, Pumped, Fail);
        _publishGate = new PublishGate(_core, settings, _driver.Gate);
        lock (_driver.Gate)
            _driver.Pump();
    }

    /// <summary>Completes when nothing more can be saved or sent.</summary>
    public Task<ShutdownEventArgs> Ended => _ended.Task;

    public bool IsOpen => _endReason is null;

    public bool IsOnline => Read(() => IsOpen && _core.Dialer.IsReachable == true);

    public long UnconfirmedCount => Read(() => Outbox.Publishes.Saved - Outbox.Publishes.Confirmed);

    public string AddressesTried => Read(_addresses.Describe);

    private Outbox Outbox => _core.Outbox;

    public void ThrowIfEnded()
    {
        if (_endReason is { } reason)
            throw new AlreadyClosedException(reason);
    }

    public ValueTask PublishAsync(string topic, ReadOnlyMemory<byte> body, CancellationToken cancellationToken)
    {
        lock (_driver.Gate)
        {
            ThrowIfEnded();
            ValueTask saved = _publishGate.Publish(topic, body, cancellationToken);
            if (_core.NeedsAdvance)
                _driver.Pump();
            return saved;
        }
    }

    public Inbox Subscribe(string filter) => Change(() => _core.Subscribe(filter));

    public void Unsubscribe(string filter) => Change(() =>
    {
        _core.Commands.CheckControlRoom();
        _core.Commands.Unsubscribe(filter);
        return true;
    });

    /// <summary>Saves an ack, so that it holds even if the process is killed next. Once the runtime has ended it does nothing.</summary>
    public void Acknowledge(in Delivered delivered)
    {
        lock (_driver.Gate)
        {
            try
            {
                if (IsOpen)
                    _core.Commands.Acknowledge(delivered);
            }
            catch (IOException error)
            {
                Fail(error);
            }

            if (_core.NeedsAdvance)
                _driver.Pump();
        }
    }

    public void Cancel(Inbox inbox)
    {
        lock (_driver.Gate)
        {
            _readers.Remove(inbox);
            try
            {
                if (IsOpen)
                    _core.Cancel(inbox);
            }
            catch (IOException error)
            {
                Fail(error);
            }

            _driver.Pump();
        }
    }

    /// <summary>Moves an inbox on to its next batch and returns null, or returns a task that ends when it is worth trying again.</summary>
    public Task? NextBatchOrWait(Inbox inbox)
    {
        lock (_driver.Gate)
        {
            ThrowIfEnded();
            return inbox.TryNextBatch() ? null : (_readers[inbox] = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously)).Task;
        }
    }

    public void WakeReader(Inbox inbox)
    {
        lock (_driver.Gate)
        {
            if (_readers.Remove(inbox, out TaskCompletionSource? reader))
                reader.SetResult();
        }
    }

    public Task FlushAsync() => Change(() => _syncs.WaitFor(Outbox.RequestSync(), Outbox.SyncsCompleted));

    /// <summary>Ends when all that is saved now is confirmed, however long that takes.</summary>
    public Task AllConfirmedAsync() => Change(() =>
    {
        _core.Commands.ReleaseAll();
        Task publishes = _publishConfirms.WaitFor(Outbox.Publishes.Saved, Outbox.Publishes.Confirmed);
        Task control = _controlConfirms.WaitFor(Outbox.Control.Saved, Outbox.Control.Confirmed);
        return control.IsCompletedSuccessfully ? publishes : Task.WhenAll(publishes, control);
    });

    /// <summary>Waits for as long as the broker keeps answering: a slow link or a full broker is no reason to give up.</summary>
    public async Task WaitForConfirmsAsync(CancellationToken cancellationToken)
    {
        Task confirmed = AllConfirmedAsync();
        for (TimeSpan patience = _settings.ContinuationTimeout; ;)
        {
            try
            {
                await confirmed.WaitAsync(patience, cancellationToken).ConfigureAwait(false);
                break;
            }
            catch (TimeoutException)
            {
                patience = Read(() => Instant.Min(_core.Dialer.UnansweredSince, SystemServices.Now) + _settings.ContinuationTimeout - SystemServices.Now);
                if (patience <= TimeSpan.Zero)
                    throw new BrokerUnreachableException($"No broker answered at {AddressesTried}. What was saved stays in the outbox, and is sent when one does.");
            }
        }

        if (Interlocked.Exchange(ref _unreportedRefusal, null) is { } refusal)
            throw new CommandRefusedException(refusal);
    }

    public void Dispose()
    {
        lock (_driver.Gate)
            End(new ShutdownEventArgs(ShutdownInitiator.Application, "The connection was closed. Create a new one."));
        _driver.Dispose();
        try
        {
            if (_endReason!.Exception is null && !Outbox.IsSyncing)
                _folder.Settle();
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException)
        {
            // Everything is saved already. Only FlushAsync promises a sync, and the next run syncs what it finds.
        }
        finally
        {
            _folder.Dispose();
        }
    }

    private T Read<T>(Func<T> read)
    {
        lock (_driver.Gate)
            return read();
    }

    private T Change<T>(Func<T> change)
    {
        lock (_driver.Gate)
        {
            ThrowIfEnded();
            try
            {
                T result = change();
                _driver.Pump();
                return result;
            }
            catch (IOException error)
            {
                throw new OutboxException($"Not saved: the outbox could not be written. {error.Message}", error);
            }
        }
    }

    private void Pumped(EndpointDriver driver)
    {
        while (_core.Events.TryDequeue(out ClientEvent happened))
        {
            if (happened is { Kind: ClientEventKind.Warning, Warning: WarningKind.CommandRefused })
                _unreportedRefusal = happened.Text;
            if (happened.Kind == ClientEventKind.Superseded)
                End(new ShutdownEventArgs(ShutdownInitiator.Peer, happened.Text));
            _report(happened);
        }

        foreach (Inbox inbox in _core.Filled)
            WakeReader(inbox);
        _core.Filled.Clear();
        _publishConfirms.Reach(Outbox.Publishes.Confirmed);
        _controlConfirms.Reach(Outbox.Control.Confirmed);
        _syncs.Reach(Outbox.SyncsCompleted);
        _addresses.Tend(driver);
        if (_publishGate.Admit())
            driver.Pump();
    }

    private void Fail(Exception error) => End(new ShutdownEventArgs(
        ShutdownInitiator.Library, $"The connection stopped because its outbox in '{_folder.Path}' failed. {error.Message}", error));

    private void End(ShutdownEventArgs reason)
    {
        if (!IsOpen)
            return;

        _endReason = reason;
        var closed = new AlreadyClosedException(reason);
        _publishGate.Fail(closed);
        _publishConfirms.Fail(closed);
        _controlConfirms.Fail(closed);
        _syncs.Fail(closed);
        _readers.Keys.ToList().ForEach(WakeReader);
        _ended.SetResult(reason);
    }
}
