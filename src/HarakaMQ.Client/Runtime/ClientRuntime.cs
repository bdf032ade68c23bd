using HarakaMQ.Client.Core;
using HarakaMQ.Client.Core.GuaranteedDelivery;
using HarakaMQ.Client.Events;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.UdpTransport.Packets;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Client.Runtime;

/// <summary>Runs one outbox's <see cref="ClientCore"/> on real sockets, and turns its progress into tasks for the app's threads.</summary>
internal sealed class ClientRuntime : IDisposable
{
    private readonly OutboxFolder _folder;
    private readonly EndpointDriver _driver;
    private readonly NameResolver _names = new(new SocketSet(bindsOnDemand: true));
    private readonly NetworkMonitor _network;
    private readonly ConfirmTracker _confirms = new();
    private readonly PublishAdmission _admission;
    private readonly SegmentWait _admissionWait;
    private readonly SegmentWait _writeWait;
    private readonly PendingCalls _calls = new();
    private readonly Waiters _publishConfirms = new();
    private readonly Waiters _controlConfirms = new();
    private readonly Waiters _watchConfirms = new();
    private readonly Waiters _callTurns = new();
    private readonly Waiters _syncs = new();
    private readonly Dictionary<PrefetchBuffer, TaskCompletionSource> _readers = [];
    private readonly Action<ClientEvent> _report;
    private readonly TaskCompletionSource<ShutdownEventArgs> _ended = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private TaskCompletionSource<RejectReason> _rebuffed = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private volatile ShutdownEventArgs? _endReason;
    private string? _unreportedRefusal;
    private long _taken;

    /// <summary>Takes over <paramref name="folder"/>. <paramref name="report"/> is called under the gate, so it must not wait.</summary>
    public ClientRuntime(OutboxFolder folder, ConnectionSettings settings, Action<ClientEvent> report)
    {
        (_folder, _report) = (folder, report);
        Core = new ClientCore(
            folder.Outbox, settings.Brokers, settings.Key, _names, SystemServices.NextRandom, durable: settings.ClientId is not null,
            settings.KeepAlive, settings.MaxMessageBytes);
        _driver = new EndpointDriver("HarakaMQ client", Core, _names, Pumped, Fail, () => DeviceClock.Now);
        _network = new NetworkMonitor(HandleNetworkChange);
        _admission = new PublishAdmission(Core, _confirms, settings.MaxOutboxBytes, settings.WhenOutboxFull, Gate);
        _admissionWait = new SegmentWait(Gate);
        _writeWait = new SegmentWait(Gate);
        lock (Gate)
            _driver.Pump();
    }

    /// <summary>The one lock of a connection and its channels.</summary>
    public Lock Gate => _driver.Gate;

    /// <summary>To be touched under the gate only.</summary>
    public ClientCore Core { get; }

    /// <summary>Completes when nothing more can be saved or sent.</summary>
    public Task<ShutdownEventArgs> Ended => _ended.Task;

    public ShutdownEventArgs? EndReason => _endReason;

    public bool IsOpen => _endReason is null;

    public bool IsOnline => Read(() => IsOpen && Core.Dialer.IsReachable == true);

    public long UnconfirmedCount => Read(() => Outbox.Publishes.Saved - Outbox.Publishes.Confirmed);

    public string AddressesTried => Read(() => $"{Core.Dialer.Plan}{_names.Problem}");

    public string Folder => _folder.Path;

    public ConnectionStats ConnectionStats => Read(() => new ConnectionStats(
        State, Core.BlockedBy, _admission.Messages, _taken, UnconfirmedCount, Outbox.Publishes.UnconfirmedBytes));

    private Outbox Outbox => Core.Outbox;

    // A broker that turns the key away has not answered either, and the key is the more useful news.
    private ConnectionState State => Core.SuspendedSince != Instant.Never ? ConnectionState.Suspended
        : Core.Dialer.IsReachable == false && Core.Dialer.RejectReason == RejectReason.None ? ConnectionState.Offline
        : Core.BlockedBy is not null ? ConnectionState.Blocked
        : Core.Dialer.IsReachable is null ? ConnectionState.Idle
        : ConnectionState.Online;

    // A full broker takes no publishes, and a consumer must still be able to start and drain it.
    private long CallTurn => Core.IsBlocked && Outbox.Publishes.Confirmed >= Core.Commands.LastDeclarationAmongPublishes
        ? Outbox.Publishes.Saved
        : Outbox.Publishes.Confirmed;

    public void ThrowIfEnded()
    {
        if (_endReason is { } reason)
            throw new AlreadyClosedException(reason);
    }

    /// <summary>Saves a publish. A caller that holds the gate must call <see cref="WaitForAdmission"/> after leaving it.</summary>
    public ValueTask PostAsync(in PublishRequest request, CancellationToken cancellationToken)
    {
        ValueTask saved;
        lock (Gate)
        {
            ThrowIfEnded();
            saved = _admission.Post(request, cancellationToken);
            if (Core.NeedsAdvance || Core.Events.Count > 0 || !saved.IsCompleted)
                _driver.Pump();
        }

        if (!saved.IsCompleted)
            WaitForAdmission(cancellationToken);
        return saved;
    }

    /// <summary>Blocks while publishes wait for the outbox's next segment.</summary>
    public void WaitForAdmission(CancellationToken cancellationToken) => _admissionWait.Block(cancellationToken);

    /// <summary>Blocks while saved acks or declarations wait in memory for the outbox's next segment.</summary>
    public void WaitUntilWritten() => _writeWait.Block();

    /// <summary>Runs a call of the app's that saves commands, under the gate, and sends them.</summary>
    public T Change<T>(Func<T> change)
    {
        T result;
        lock (Gate)
        {
            ThrowIfEnded();
            try
            {
                result = change();
            }
            catch (Exception error) when (error is IOException or UnauthorizedAccessException)
            {
                throw new OutboxException($"Not saved: the outbox could not be written. {error.Message}", error);
            }
            finally
            {
                _driver.Pump();
            }
        }

        WaitUntilWritten();
        return result;
    }

    /// <summary>
    /// Does something that saves commands where no caller could be told of a failure, which therefore ends the connection.
    /// </summary>
    public void ChangeOrEnd<TArgument>(TArgument argument, Action<ClientCore, TArgument> change)
    {
        lock (Gate)
        {
            try
            {
                if (IsOpen)
                    change(Core, argument);
            }
            catch (IOException error)
            {
                Fail(error);
            }

            PumpIfNeeded();
        }

        WaitUntilWritten();
    }

    /// <summary>Saves an ack or nack, so that it holds even if the process is killed next.</summary>
    public void Settle(PrefetchBuffer inbox, in Receipt receipt, Disposition disposition) =>
        ChangeOrEnd((inbox, receipt, disposition), static (core, it) => core.Consumers.Settle(it.inbox, it.receipt, it.disposition));

    public void Cancel(PrefetchBuffer inbox, bool releases)
    {
        ChangeOrEnd(inbox, (core, it) => core.Consumers.Cancel(it, releases));
        WakeReaders(inbox);
    }

    /// <summary>
    /// Takes an inbox's next message. If there is none, <paramref name="wait"/> ends when there may be, and is null if there never
    /// will.
    /// </summary>
    public bool TryTake(PrefetchBuffer inbox, out Delivered delivered, out Task? wait)
    {
        lock (Gate)
        {
            delivered = default;
            bool mayDropStale = inbox.HasExpiring;
            bool found = IsOpen && Core.Consumers.TryTake(inbox, mayDropStale ? DeviceClock.Now : default, out delivered);
            if (mayDropStale || inbox.IsTentative)
                PumpIfNeeded();
            _taken += found ? 1 : 0;
            wait = found ? null : WhenChanged(inbox);
            return found;
        }
    }

    /// <summary>Ends when an inbox gets messages or is closed. Null if it is closed.</summary>
    public Task? WhenChanged(PrefetchBuffer inbox)
    {
        lock (Gate)
        {
            if (inbox.IsClosed || !IsOpen)
                return null;
            if (!_readers.TryGetValue(inbox, out TaskCompletionSource? readers))
                _readers[inbox] = readers = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
            return readers.Task;
        }
    }

    public void WakeReaders(PrefetchBuffer inbox)
    {
        lock (Gate)
        {
            if (_readers.Remove(inbox, out TaskCompletionSource? readers))
                readers.SetResult();
        }
    }

    public Task FlushAsync() => Change(() => _syncs.WaitFor(Outbox.RequestSync(), Outbox.SyncsCompleted));

    /// <summary>Ends when all that was published or declared before the call is confirmed, however long that takes.</summary>
    public async Task AllConfirmedAsync()
    {
        await Read(() => _admission.AllSaved).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        await Change(() =>
        {
            Core.Commands.ReleaseAll();
            return Task.WhenAll(
                _publishConfirms.WaitFor(Outbox.Publishes.Saved, Outbox.Publishes.Confirmed),
                _controlConfirms.WaitFor(Outbox.Control.Saved, Outbox.Control.Confirmed),
                _watchConfirms.WaitFor(Core.Consumers.Tentative.Opened, Core.Consumers.Tentative.Confirmed));
        }).ConfigureAwait(false);
    }

    /// <summary>Ends when a call that needs an answer may be saved: after the earlier publishes, as in the program.</summary>
    public Task CallTurnAsync() => Change(() =>
    {
        Core.Commands.ReleaseAll();
        return _callTurns.WaitFor(Outbox.Publishes.Saved, CallTurn);
    });

    /// <summary>Saves a control command with <paramref name="save"/>, which returns its number, and gives its answer.</summary>
    public Task<Reply> CallAsync(Func<long> save) => Change(() => _calls.Add(save()));

    /// <summary>What the broker has refused that no call or channel was told of, once.</summary>
    public string? TakeUnreportedRefusal() => Interlocked.Exchange(ref _unreportedRefusal, null);

    /// <summary>Waits for as long as the broker keeps answering: a slow link or a full broker is no reason to give up.</summary>
    /// <exception cref="BrokerUnreachableException">The broker was silent or cut off for <paramref name="timeout"/>.</exception>
    /// <exception cref="AuthenticationFailureException">It keeps turning the client away.</exception>
    public async Task WhileAnsweredAsync(Task task, TimeSpan timeout, CancellationToken cancellationToken)
    {
        for (TimeSpan patience = timeout; ;)
        {
            try
            {
                Task<RejectReason> rebuffed = Read(() => _rebuffed.Task);
                if (await Task.WhenAny(task, rebuffed).WaitAsync(patience, cancellationToken).ConfigureAwait(false) != task)
                {
                    string why = Explanations.Of(await rebuffed.ConfigureAwait(false));
                    throw new AuthenticationFailureException($"{why} What was saved stays in '{Folder}', for the next run that uses it.");
                }

                await task.ConfigureAwait(false);
                return;
            }
            catch (TimeoutException)
            {
                (Instant silentSince, Instant cutOffSince) =
                    Read(() => (Instant.Min(Core.Dialer.UnansweredSince, Core.SuspendedSince), Core.CutOffSince));
                patience = Instant.Min(Instant.Min(silentSince, cutOffSince), DeviceClock.Now) + timeout - DeviceClock.Now;
                if (patience <= TimeSpan.Zero)
                {
                    string cause = cutOffSince < silentSince ? "No broker with its cluster's majority" : "No broker";
                    throw new BrokerUnreachableException(Read(() => Core.SuspendedSince != Instant.Never)
                        ? "The connection is suspended. What was saved stays in the outbox, and is sent after ResumeAsync."
                        : $"{cause} answered at {AddressesTried}. What was saved stays in the outbox, and is sent when one does.");
                }
            }
        }
    }

    public void End(ShutdownEventArgs reason)
    {
        lock (Gate)
        {
            if (!IsOpen)
                return;

            _endReason = reason;
            var closed = new AlreadyClosedException(reason);
            _admission.Fail(closed);
            _calls.Fail(closed);
            Array.ForEach([_publishConfirms, _controlConfirms, _watchConfirms, _callTurns, _syncs], waiters => waiters.Fail(closed));
            _readers.Keys.ToList().ForEach(WakeReaders);
            UpdateSegmentWaits();
            _ended.SetResult(reason);
        }
    }

    public void Dispose()
    {
        End(new ShutdownEventArgs(ShutdownInitiator.Application, Constants.ReplySuccess, "Goodbye"));
        _driver.Dispose();
        _network.Dispose();
        try
        {
            if (_endReason!.Exception is null && !Outbox.IsSyncing)
                _folder.PrepareToClose();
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
        lock (Gate)
            return read();
    }

    private void HandleNetworkChange()
    {
        lock (Gate)
        {
            Core.HandleNetworkChange(DeviceClock.Now);
            _driver.Pump();
        }
    }

    private void PumpIfNeeded()
    {
        if (Core.NeedsAdvance)
            _driver.Pump();
    }

    private void Pumped(EndpointDriver driver)
    {
        while (Core.Results.TryDequeue(out ResultReport? report))
            Route(report);
        while (Core.Events.TryDequeue(out ClientEvent happened))
            Route(happened);

        if (Core.Dialer.RejectReason != RejectReason.None)
            _rebuffed.TrySetResult(Core.Dialer.RejectReason);
        else if (_rebuffed.Task.IsCompleted)
            _rebuffed = new TaskCompletionSource<RejectReason>(TaskCreationOptions.RunContinuationsAsynchronously);

        foreach (PrefetchBuffer inbox in Core.Consumers.Changed)
            WakeReaders(inbox);
        Core.Consumers.Changed.Clear();
        _confirms.Confirm(Outbox.Publishes.ConfirmedNumber);
        _calls.Confirm(Outbox.Control.ConfirmedNumber);
        _publishConfirms.AdvanceTo(Outbox.Publishes.Confirmed);
        _controlConfirms.AdvanceTo(Outbox.Control.Confirmed);
        _callTurns.AdvanceTo(CallTurn);
        _syncs.AdvanceTo(Outbox.SyncsCompleted);
        _watchConfirms.AdvanceTo(Core.Consumers.Tentative.Confirmed);
        if (Core.Consumers.Count > 0 || Core.Dialer.IsReachable == false)
            _network.Start();
        if (_admission.Admit())
            driver.Pump();
        UpdateSegmentWaits();
    }

    private void UpdateSegmentWaits()
    {
        _admissionWait.Update(_admission.AwaitsSegment);
        _writeWait.Update(IsOpen && Outbox.HasUnwritten);
    }

    private void Route(ClientEvent happened)
    {
        if (happened.Kind is ClientEventKind.Superseded or ClientEventKind.Revoked)
        {
            int code = happened.Kind == ClientEventKind.Revoked ? Constants.AccessRefused : Constants.ConnectionForced;
            End(new ShutdownEventArgs(ShutdownInitiator.Peer, (ushort)code, happened.Text));
        }
        else if (happened.Kind == ClientEventKind.Refused)
        {
            _unreportedRefusal = happened.Text;
            happened = new ClientEvent(ClientEventKind.Warning, happened.Text, WarningKind.CommandRefused);
        }

        _report(happened);
    }

    private void Route(ResultReport report)
    {
        CommandResult outcome = report.Result;
        bool told = outcome.Run == Outbox.Run && (outcome.Stream == StreamKind.Control ? _calls.Answer(outcome) : _confirms.Report(report));
        if (told || outcome.Reply.Code == ReplyCode.Success)
            return;

        if (outcome.Reply.IsRefusal && outcome.Run == Outbox.Run)
            _unreportedRefusal = Explanations.Of(outcome);
        _report(new ClientEvent(ClientEventKind.Warning, Explanations.Of(outcome), WarningKind.CommandRefused));
    }

    private void Fail(Exception error) => End(new ShutdownEventArgs(
        ShutdownInitiator.Library, Constants.InternalError,
        $"The connection stopped because its outbox in '{Folder}' failed. {error.Message}", error));
}
