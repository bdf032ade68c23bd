using HarakaMQ.Client.Blocking;
using HarakaMQ.Client.Diagnostics;
using HarakaMQ.Client.Events;
using HarakaMQ.Client.Hosting.Channels;
using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Client.Hosting;

/// <summary>What the app holds: channels and an orderly close around one <see cref="ClientRuntime"/>.</summary>
internal sealed class Connection : ConnectionEventSource, IConnection
{
    private readonly HashSet<Channel> _channels = [];
    private readonly TaskCompletionSource _closing = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private readonly TaskCompletionSource _closed = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private readonly LeftoverSender _leftovers;
    private readonly Task _shutDown;
    private int _lastChannelNumber;

    private Connection(OutboxFolder folder, ConnectionFactory settings, HostAndPort[] brokers)
        : base(settings.LoggerFactory is { } loggers ? new ClientLog(loggers, string.Join(", ", brokers)) : null)
    {
        Settings = settings;
        if ((folder.Outbox.Publishes.TruncationNotice ?? folder.Outbox.Control.TruncationNotice) is { } cut)
            Warn(WarningKind.OutboxTailCut, cut);
        Runtime = new ClientRuntime(folder, settings, brokers, Report);
        if (settings.Will is { } will)
            Runtime.ChangeOrEnd(will, static (core, it) => core.SetWill(it.Options.ToEnvelope(it.Topic), it.Body.ToArray()));
        _leftovers = new LeftoverSender(folder.OtherUndrainedSlots(), settings, brokers, text => Warn(WarningKind.LeftoversNotSent, text));
        ClientMetrics.Add(Runtime);
        _shutDown = ShutDownWhenEndedAsync();
    }

    public ConnectionFactory Settings { get; }

    public ClientRuntime Runtime { get; }

    public bool IsOpen => Runtime.IsOpen;

    public ShutdownEventArgs? CloseReason => Runtime.EndReason;

    public string? ClientProvidedName => Settings.ClientProvidedName;

    public bool IsOnline => Runtime.IsOnline;

    public long UnconfirmedCount => Runtime.UnconfirmedCount;

    /// <summary>How long closing waits for a message handler.</summary>
    public TimeSpan HandlerGrace => Settings.CloseTimeout / 2;

    /// <summary>How long closing waits for event handlers.</summary>
    public TimeSpan EventGrace => Settings.CloseTimeout / 16;

    /// <summary>Ends when what other copies of the program left behind is confirmed.</summary>
    public Task LeftoversSent => _leftovers.Completion;

    public static Connection Open(ConnectionFactory settings, HostAndPort[] brokers) =>
        new(OutboxFolder.Open(settings, brokers), settings, brokers);

    public Task<IChannel> CreateChannelAsync(CreateChannelOptions? options = null, CancellationToken cancellationToken = default)
    {
        cancellationToken.ThrowIfCancellationRequested();
        return Task.FromResult<IChannel>(CreateChannel(options));
    }

    public IModel CreateModel() => new Model(CreateChannel(null));

    public Task SuspendAsync(CancellationToken cancellationToken = default)
    {
        cancellationToken.ThrowIfCancellationRequested();
        Runtime.ChangeOrEnd(DeviceClock.Now, static (core, now) => core.Suspend(now));
        return Runtime.FlushAsync().WaitAsync(cancellationToken);
    }

    public Task ResumeAsync(CancellationToken cancellationToken = default)
    {
        cancellationToken.ThrowIfCancellationRequested();
        return Runtime.Change(() =>
        {
            Runtime.Core.Resume(DeviceClock.Now);
            return Task.CompletedTask;
        });
    }

    public Channel[] Channels()
    {
        lock (Runtime.Gate)
            return [.. _channels];
    }

    public void Forget(Channel channel)
    {
        lock (Runtime.Gate)
            _channels.Remove(channel);
    }

    public async Task CloseAsync(
        ushort reasonCode, string reasonText, TimeSpan? timeout = null, bool abort = false, CancellationToken cancellationToken = default)
    {
        // A handler that awaits this must return first, so that its ack is saved. The closing then goes on without it.
        Task handlers = Task.WhenAll(Channels().SelectMany(channel => channel.Readers()).SelectMany(reader => reader.HandlersOfCaller));
        if (_closing.TrySetResult())
        {
            _ = CloseOnceAsync(
                new ShutdownEventArgs(ShutdownInitiator.Application, reasonCode, reasonText), timeout
                    ?? Settings.CloseTimeout, cancellationToken);
        }

        if (await HandlerSlot.EndWithoutCallerAsync(handlers).ConfigureAwait(false))
            await _closed.Task.ConfigureAwait(false);
    }

    public ValueTask DisposeAsync() => new(this.CloseAsync());

    public void Dispose() => this.Close();

    private Channel CreateChannel(CreateChannelOptions? options)
    {
        lock (Runtime.Gate)
        {
            Runtime.ThrowIfEnded();
            var channel = new Channel(this, ++_lastChannelNumber, options);
            _channels.Add(channel);
            return channel;
        }
    }

    private async Task CloseOnceAsync(ShutdownEventArgs reason, TimeSpan timeout, CancellationToken cancellationToken)
    {
        try
        {
            await Task.WhenAll(Channels().Select(channel => channel.CloseAsync(reason, waitsForCaller: true, cancellationToken)))
                .ConfigureAwait(false);

            // Nobody can ever be this client again, so the broker need not remember it.
            Runtime.ChangeOrEnd(Settings is { InMemoryOutbox: true, ClientId: null }, static (core, forGood) => core.Close(forGood));
            await Task.WhenAll(Runtime.AllConfirmedAsync(), LeftoversSent)
                .WaitAsync(timeout, cancellationToken).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        }
        finally
        {
            await _leftovers.StopAsync().ConfigureAwait(false);
            Runtime.End(reason);
            Runtime.Dispose();
            await _shutDown.ConfigureAwait(false);
            _closed.SetResult();
        }
    }

    private async Task ShutDownWhenEndedAsync()
    {
        ShutdownEventArgs reason = await Runtime.Ended.ConfigureAwait(false);
        long unconfirmed = ClientMetrics.Remove(Runtime).Unconfirmed;
        await Task.WhenAll(Channels().Select(channel => channel.CloseAsync(reason, waitsForCaller: true, CancellationToken.None)))
            .ConfigureAwait(false);
        await Task.WhenAll(RaiseShutdownAsync(reason, EventGrace), Log?.EndAsync(reason, unconfirmed, EventGrace) ?? Task.CompletedTask)
            .ConfigureAwait(false);
    }
}
