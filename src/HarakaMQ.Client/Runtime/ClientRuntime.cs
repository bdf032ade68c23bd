using HarakaMQ.Client.Core;
using HarakaMQ.Client.Core.GuaranteedDelivery;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport.Packets;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Client.Runtime;

/// <summary>Runs one outbox's <see cref="ClientCore"/> on real sockets, and turns its progress into tasks for the app's threads.</summary>
internal sealed class ClientRuntime : IDisposable
{
    private static readonly SendSlots Slots = new();
    private static readonly DeviceTime Time = new(() => DeviceClock.Boot, SystemServices.Date);

    private readonly OutboxFolder _folder;
    private readonly EndpointDriver _driver;
    private readonly NameResolver _names = new(new SocketSet(bindsOnDemand: true));
    private readonly NetworkMonitor _network;
    private readonly TunnelDialer? _tunnel;
    private readonly ConfirmTracker _confirms = new();
    private readonly PublishAdmission _admission;
    private readonly SegmentWait _admissionWait;
    private readonly SegmentWait _writeWait;
    private readonly PendingCalls _calls = new();
    private readonly OutboxWaiters _waiters;
    private readonly BrokerTimeout _timeout;
    private readonly UnclaimedResults _unclaimed;
    private readonly Dictionary<PrefetchBuffer, TaskCompletionSource> _readers = [];
    private readonly Action<ClientEvent> _report;
    private readonly TaskCompletionSource<ShutdownEventArgs> _ended = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private volatile ShutdownEventArgs? _endReason;
    private long _taken;

    /// <summary>Takes over <paramref name="folder"/>. <paramref name="report"/> is called under the gate, so it must not wait.</summary>
    public ClientRuntime(OutboxFolder folder, ConnectionSettings settings, Action<ClientEvent> report)
    {
        _folder = folder;
        _report = report;
        Core = new ClientCore(
            folder.Outbox, settings.Brokers, settings.Key, _names, SystemServices.NextRandom, durable: settings.ClientId is not null,
            settings.KeepAlive, settings.MaxMessageBytes)
        {
            IsHandedBack = _confirms.IsHandedBack,
            Commands = { Slots = Slots },
            Time = Time,
            Dialer = { Plan = { HasTunnel = settings.WebSocketUri is not null } },
        };
        _unclaimed = new UnclaimedResults(Outbox, report);
        _driver = new EndpointDriver(DriverThreads.OfClients, Core, _names, Pumped, Fail, () => DeviceClock.Now);
        _tunnel = settings.WebSocketUri is { } uri ? new TunnelDialer(uri, _driver, HandleNetworkChange) : null;
        _network = new NetworkMonitor(HandleNetworkChange);
        _admission = new PublishAdmission(Core, _confirms, settings.MaxOutboxBytes, settings.WhenOutboxFull, Gate);
        _admissionWait = new SegmentWait(Gate);
        _writeWait = new SegmentWait(Gate);
        _waiters = new OutboxWaiters(Core);
        _timeout = new BrokerTimeout(Core, Gate, folder.Path, () => AddressesTried);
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

    public bool IsBrokerOld => Read(() => Core.IsBrokerOld);

    public long RefusedCount => Read(() => Outbox.Refused.Count);

    /// <summary>Null until the first request. To be touched under the gate only.</summary>
    public ReplyInbox? Replies { get; set; }

    /// <summary>When a message was last parked, and the warning that said so.</summary>
    public (Instant At, string Text)? LastParked { get; set; }

    public string AddressesTried => Read(() => $"{Core.Dialer.Plan}{_names.Problem}{_tunnel}");

    public string Folder => _folder.Path;

    /// <summary>Names the backlogs that other ids of this app have left in its default folders.</summary>
    public IEnumerable<string> BacklogsOfOtherIds => _folder.DescribeBacklogsElsewhere(ofSameClient: false);

    public ConnectionStats ConnectionStats => Read(() => new ConnectionStats(
        State, Core.BlockedBy, Outbox.Publishes.SentMessages + Core.AtMostOnce.Sent, _taken, UnconfirmedCount, Outbox.UsedBytes));

    private Outbox Outbox => Core.Outbox;

    // A broker that rejects the key also counts as unreachable, but "blocked" names the cause.
    private ConnectionState State => Core.SuspendedSince != Instant.Never ? ConnectionState.Suspended
        : Core.Dialer.IsReachable == false && Core.Dialer.RejectReason == RejectReason.None ? ConnectionState.Offline
        : Core.BlockedBy is not null ? ConnectionState.Blocked
        : Core.Dialer.IsReachable is null ? ConnectionState.Idle
        : ConnectionState.Online;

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

    /// <summary>Sends a message at most once. <paramref name="request"/> is any id that it has in <see cref="Replies"/>.</summary>
    public ValueTask PostAtMostOnce(in Envelope envelope, ReadOnlySpan<byte> body, ulong request = 0)
    {
        lock (Gate)
        {
            ThrowIfEnded();
            long number = Core.PublishAtMostOnce(DeviceClock.Now, envelope, body);
            Replies?.NoteAtMostOnce(request, number);
            _driver.Pump();
        }

        return ValueTask.CompletedTask;
    }

    /// <summary>Blocks while publishes wait for the outbox's next segment.</summary>
    public void WaitForAdmission(CancellationToken cancellationToken) => _admissionWait.Block(cancellationToken);

    /// <summary>Blocks while saved acks or declarations wait in memory for the outbox's next segment.</summary>
    /// <exception cref="AlreadyClosedException">The connection ended first.</exception>
    public void WaitUntilWritten()
    {
        _writeWait.Block();
        if (!IsOpen && Read(() => Outbox.HasUnwritten))
            ThrowIfEnded();
    }

    /// <summary>As <see cref="Change"/>, for a declaration. Its segment is made first, so that a full disk fails only this call.</summary>
    public T Declare<T>(Func<T> declare)
    {
        lock (Gate)
        {
            ThrowIfEnded();
            Core.Commands.RequestControlRoom();
            if (Outbox.Control.AwaitsSpare)
                _driver.Pump();
        }

        WaitUntilWritten();
        return Change(declare);
    }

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
    /// As <see cref="Change"/>, where no caller could be told of a failure, which therefore ends the connection.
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

        _writeWait.Block();
    }

    /// <summary>Saves an ack or nack, so that it holds even if the process is killed next.</summary>
    public void Settle(PrefetchBuffer buffer, in Receipt receipt, Disposition disposition) =>
        ChangeOrEnd((buffer, receipt, disposition), static (core, it) => core.Consumers.Settle(it.buffer, it.receipt, it.disposition));

    public void Park(PrefetchBuffer buffer, in Receipt receipt, string reason) => ChangeOrEnd(
        (buffer, receipt, reason), static (core, it) => core.Consumers.Settle(it.buffer, it.receipt, Disposition.Park, it.reason));

    public void Cancel(PrefetchBuffer buffer, bool releases)
    {
        ChangeOrEnd(buffer, (core, it) => core.Consumers.Cancel(it, releases));
        WakeReaders(buffer);
    }

    /// <summary>
    /// Takes a buffer's next message. If there is none, <paramref name="wait"/> ends when there may be one, and is null if there never
    /// will be.
    /// </summary>
    public bool TryTake(PrefetchBuffer buffer, out Delivered delivered, out Task? wait)
    {
        lock (Gate)
        {
            delivered = default;
            bool mayDropExpired = buffer.HasExpiring;
            bool found = false;
            try
            {
                found =
                    IsOpen && Core.Consumers.TryTake(buffer, mayDropExpired || buffer.IsGroup ? DeviceClock.Now : default, out delivered);
            }
            catch (IOException error)
            {
                // The ack of an expired message could not be saved.
                Fail(error);
            }

            if (mayDropExpired || buffer.IsTentative || !found)
                PumpIfNeeded();
            _taken += found ? 1 : 0;
            wait = found ? null : WhenChanged(buffer);
            return found;
        }
    }

    /// <summary>Ends when a buffer gets messages or is closed. Null if it is closed.</summary>
    public Task? WhenChanged(PrefetchBuffer buffer)
    {
        lock (Gate)
        {
            if (buffer.IsClosed || !IsOpen)
                return null;
            if (!_readers.TryGetValue(buffer, out TaskCompletionSource? readers))
                _readers[buffer] = readers = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
            return readers.Task;
        }
    }

    public void WakeReaders(PrefetchBuffer buffer)
    {
        lock (Gate)
        {
            if (_readers.Remove(buffer, out TaskCompletionSource? readers))
                readers.SetResult();
        }
    }

    public Task FlushAsync() => Change(_waiters.WhenSynced);

    /// <summary>Ends when all that was published or declared before the call is confirmed, however long that takes.</summary>
    public async Task AllConfirmedAsync()
    {
        await Read(() => _admission.AllSaved).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        await Change(_waiters.WhenAllConfirmed).ConfigureAwait(false);
    }

    public Task AllDeclaredAsync() => Change(_waiters.WhenDeclarationsConfirmed);

    /// <summary>Waits for the declarations that are saved, as <see cref="BrokerTimeout.TryWaitAsync"/> does. It never throws.</summary>
    public Task TryAwaitDeclarationsAsync(CancellationToken cancellationToken) =>
        _timeout.TryWaitAsync(Read(() => IsOpen ? _waiters.WhenDeclarationsConfirmed() : Task.CompletedTask), cancellationToken);

    /// <inheritdoc cref="OutboxWaiters.WhenCallMayFollow"/>
    public Task WhenCallMayFollowAsync() => Change(_waiters.WhenCallMayFollow);

    /// <summary>Saves a control command with <paramref name="save"/>, which returns its number, and gives its reply.</summary>
    public Task<Reply> CallAsync(Func<long> save) => Declare(() => _calls.Add(save()));

    /// <summary>Takes the refusals that no call or channel was told of.</summary>
    public string? TakeUnreportedRefusal() => Read(_unclaimed.TakeRefusal);

    /// <summary>Takes one refusal that its call has now thrown.</summary>
    public void ClaimRefusal(Reply thrown)
    {
        lock (Gate)
            _unclaimed.Claim(thrown);
    }

    /// <summary>Waits for a task for as long as the broker keeps answering.</summary>
    /// <inheritdoc cref="BrokerTimeout.WaitAsync"/>
    public Task WhileAnsweredAsync(Task task, TimeSpan timeout, CancellationToken cancellationToken) =>
        _timeout.WaitAsync(task, timeout, cancellationToken);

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
            Replies?.FailAll(closed);
            _waiters.Fail(closed);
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
        lock (Gate)
            _tunnel?.Dispose();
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
            _tunnel?.Close();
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
        while (Core.AtMostOnceResults.TryDequeue(out AtMostOnceResult? result))
        {
            if (Replies?.TryHandle(result) != true && result.Reply.IsRefusal)
                _unclaimed.AddAtMostOnce(result.Reply);
        }

        _unclaimed.WarnOfNew();
        while (Core.Events.TryDequeue(out ClientEvent clientEvent))
            Route(clientEvent);

        _timeout.Update();
        if (_tunnel is not null && !Core.NeedsTunnel)
            _tunnel.Close();
        bool hasReplies = Replies is not null && Core.Consumers.Changed.Contains(Replies.Buffer);
        if (hasReplies)
            Replies!.Read();
        foreach (PrefetchBuffer buffer in Core.Consumers.Changed)
            WakeReaders(buffer);
        Core.Consumers.Changed.Clear();
        _confirms.Confirm(Outbox.Publishes.ConfirmedNumber);
        _calls.Confirm(Outbox.Control.ConfirmedNumber);
        _waiters.Advance();
        if (Core.SuspendedSince != Instant.Never)
            _network.Stop();
        else if (Core.Consumers.Count > 0 || Core.Dialer.IsReachable == false)
            _network.Start();
        if (_admission.Admit() || (hasReplies && Core.Commands.NeedsSend))
            driver.Pump();
        UpdateSegmentWaits();
    }

    private void UpdateSegmentWaits()
    {
        _admissionWait.Update(_admission.AwaitsSegment);
        _writeWait.Update(IsOpen && (Outbox.HasUnwritten || Outbox.Control.AwaitsSpare));
    }

    private void Route(ClientEvent clientEvent)
    {
        if (clientEvent.Kind is ClientEventKind.Superseded or ClientEventKind.Revoked)
        {
            int code = clientEvent.Kind == ClientEventKind.Revoked ? Constants.AccessRefused : Constants.ConnectionForced;
            End(new ShutdownEventArgs(ShutdownInitiator.Peer, (ushort)code, clientEvent.Text));
        }
        else if (clientEvent.Kind == ClientEventKind.Refused)
        {
            _unclaimed.Add(clientEvent.Text);
        }

        _report(clientEvent);
    }

    private void Route(ResultReport report)
    {
        CommandResult result = report.Result;
        bool hasReceiver = result.Run == Outbox.Run
            && (result.Stream == StreamKind.Control ? _calls.HandleResult(result) : _confirms.Report(report));
        if (!hasReceiver)
            _unclaimed.Add(result);
    }

    private void Fail(Exception error)
    {
        string cause = error is IOException or UnauthorizedAccessException
            ? $"because its outbox in '{Folder}' failed."
            : $"on a {error.GetType().Name}. What was saved stays in '{Folder}'.";
        End(new ShutdownEventArgs(
            ShutdownInitiator.Library, Constants.InternalError, $"The connection stopped {cause} {error.Message}", error));
    }
}
