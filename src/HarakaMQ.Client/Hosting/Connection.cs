using System.Collections.Concurrent;
using HarakaMQ.Client.Core;
using HarakaMQ.Client.Events;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Protocol;

namespace HarakaMQ.Client.Hosting;

/// <summary>What the app holds: events, subscriptions and an orderly close around one <see cref="ClientRuntime"/>.</summary>
internal sealed class Connection : IConnection
{
    private const int MaxEarlyWarnings = 16;

    private readonly ConnectionFactory _settings;
    private readonly Queue<WarningEventArgs> _earlyWarnings = new();
    private readonly EventPump _events;
    private readonly ConcurrentDictionary<Subscription, bool> _subscriptions = new();
    private readonly TaskCompletionSource _closing = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private readonly TaskCompletionSource _closed = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private readonly LeftoverSender _leftovers;
    private readonly Task _shutdownRaised;
    private AsyncEventHandler<WarningEventArgs>? _warning;

    private Connection(OutboxFolder folder, ConnectionFactory settings, HostAndPort[] brokers)
    {
        _settings = settings;
        _events = new EventPump(this, ReportCallbackException);
        if ((folder.Outbox.Publishes.CutNotice ?? folder.Outbox.Control.CutNotice) is { } cut)
            Warn(new WarningEventArgs(WarningKind.OutboxTailCut, cut));
        Runtime = new ClientRuntime(folder, settings, brokers, Report);
        _leftovers = new LeftoverSender(
            folder.OtherUndrainedSlots(), settings, brokers, text => Warn(new WarningEventArgs(WarningKind.LeftoversNotSent, text)));
        _shutdownRaised = RaiseShutdownAsync();
    }

    public event AsyncEventHandler<AsyncEventArgs>? OnlineAsync;

    public event AsyncEventHandler<AsyncEventArgs>? OfflineAsync;

    public event AsyncEventHandler<ConnectionBlockedEventArgs>? ConnectionBlockedAsync;

    public event AsyncEventHandler<AsyncEventArgs>? ConnectionUnblockedAsync;

    public event AsyncEventHandler<CallbackExceptionEventArgs>? CallbackExceptionAsync;

    public event AsyncEventHandler<ShutdownEventArgs>? ConnectionShutdownAsync;

    // Warnings can arise while the connection opens, before anyone could listen, so they wait for the first listener.
    public event AsyncEventHandler<WarningEventArgs>? WarningAsync
    {
        add
        {
            lock (_earlyWarnings)
            {
                _warning += value;
                while (_earlyWarnings.TryDequeue(out WarningEventArgs? early))
                    _events.Raise(() => _warning, early);
            }
        }

        remove
        {
            lock (_earlyWarnings)
                _warning -= value;
        }
    }

    public ClientRuntime Runtime { get; }

    public bool IsOpen => Runtime.IsOpen;

    public bool IsOnline => Runtime.IsOnline;

    public long UnconfirmedCount => Runtime.UnconfirmedCount;

    public TimeSpan HandlerGrace => _settings.CloseTimeout / 2;

    /// <summary>Ends when what other copies of the program left behind is confirmed.</summary>
    public Task LeftoversSent => _leftovers.Completion;

    public static Connection Open(ConnectionFactory settings, HostAndPort[] brokers) => new(OutboxFolder.Open(settings, brokers), settings, brokers);

    public Task<IChannel> CreateChannelAsync(CancellationToken cancellationToken = default)
    {
        cancellationToken.ThrowIfCancellationRequested();
        Runtime.ThrowIfEnded();
        return Task.FromResult<IChannel>(new Channel(this));
    }

    public Subscription Track(Subscription subscription)
    {
        _subscriptions[subscription] = true;
        return subscription;
    }

    public void Forget(Subscription subscription) => _subscriptions.TryRemove(subscription, out _);

    public Task StopSubscriptionsAsync(Func<Subscription, bool> which, CancellationToken cancellationToken) =>
        Task.WhenAll(_subscriptions.Keys.Where(which).Select(subscription => subscription.StopAsync(cancellationToken)));

    public void ReportCallbackException(Exception error) => _events.Raise(() => CallbackExceptionAsync, new CallbackExceptionEventArgs(error));

    public async Task CloseAsync(CancellationToken cancellationToken = default)
    {
        if (!_closing.TrySetResult())
        {
            await _closed.Task.ConfigureAwait(false);
            return;
        }

        try
        {
            await StopSubscriptionsAsync(_ => true, cancellationToken).ConfigureAwait(false);
            await Task.WhenAll(Runtime.AllConfirmedAsync(), LeftoversSent)
                .WaitAsync(_settings.CloseTimeout, cancellationToken).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        }
        catch (AlreadyClosedException)
        {
            // It ended by itself, so there is nothing to wait for.
        }
        finally
        {
            await _leftovers.StopAsync().ConfigureAwait(false);
            Runtime.Dispose();
            _closed.SetResult();
        }

        await _shutdownRaised.ConfigureAwait(false);
        await _events.DrainAsync(HandlerGrace / 4).ConfigureAwait(false);
    }

    public ValueTask DisposeAsync() => new(CloseAsync());

    public void Dispose() => CloseAsync().GetAwaiter().GetResult();

    private async Task RaiseShutdownAsync() => _events.Raise(() => ConnectionShutdownAsync, await Runtime.Ended.ConfigureAwait(false));

    private void Report(ClientEvent happened)
    {
        switch (happened.Kind)
        {
            case ClientEventKind.Online:
                _events.Raise(() => OnlineAsync, AsyncEventArgs.Empty);
                break;
            case ClientEventKind.Offline:
                _events.Raise(() => OfflineAsync, AsyncEventArgs.Empty);
                break;
            case ClientEventKind.Blocked:
                _events.Raise(() => ConnectionBlockedAsync, new ConnectionBlockedEventArgs(happened.Text));
                break;
            case ClientEventKind.Unblocked:
                _events.Raise(() => ConnectionUnblockedAsync, AsyncEventArgs.Empty);
                break;
            case ClientEventKind.Warning:
                Warn(new WarningEventArgs(happened.Warning, happened.Text));
                break;
        }
    }

    private void Warn(WarningEventArgs warning)
    {
        lock (_earlyWarnings)
        {
            if (_warning is not null)
                _events.Raise(() => _warning, warning);
            else if (_earlyWarnings.Count < MaxEarlyWarnings)
                _earlyWarnings.Enqueue(warning);
        }
    }
}
