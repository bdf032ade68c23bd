using HarakaMQ.Client.Api.Channels;
using HarakaMQ.Client.Api.RabbitMq;
using HarakaMQ.Client.Api.RabbitMq.Blocking;
using HarakaMQ.Client.Diagnostics;
using HarakaMQ.Client.Events;
using HarakaMQ.Client.Runtime;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Client.Api;

/// <summary>What the app holds: channels and an orderly close around one <see cref="ClientRuntime"/>.</summary>
internal sealed class Connection : ConnectionEventSource, IConnection
{
    private readonly ConnectionSettings _settings;
    private readonly ChannelSet _channels;
    private readonly TaskCompletionSource _closing = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private readonly TaskCompletionSource _closed = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private readonly LeftoverSender _leftovers;
    private readonly Task _shutDown;

    private Connection(OutboxFolder folder, ConnectionSettings settings)
        : base(settings.LoggerFactory is { } loggers ? new ClientLog(loggers, string.Join(", ", settings.Brokers)) : null)
    {
        _settings = settings;
        if ((folder.Outbox.Publishes.TruncationNotice ?? folder.Outbox.Control.TruncationNotice) is { } notice)
            Warn(WarningKind.OutboxTailCut, notice);
        if (folder.RepairNotice is { } repair)
            Warn(WarningKind.OutboxRepaired, repair);
        foreach (string backlog in folder.DescribeBacklogsElsewhere())
            Warn(WarningKind.LeftoversNotSent, backlog);
        Runtime = new ClientRuntime(folder, settings, Report);
        _channels = new ChannelSet(Runtime.Gate);
        if (settings.Will is { } will)
            Runtime.ChangeOrEnd(will, static (core, it) => core.SetWill(it.Options.ToEnvelope(it.Topic), it.Body.ToArray()));
        _leftovers = new LeftoverSender(folder.OtherUndrainedSlots(), settings, Warn);
        ClientMetrics.Add(Runtime);
        _shutDown = ShutDownWhenEndedAsync();
    }

    public ClientRuntime Runtime { get; }

    public bool IsOpen => Runtime.IsOpen;

    public ShutdownEventArgs? CloseReason => Runtime.EndReason;

    public string? ClientProvidedName => _settings.ClientProvidedName;

    public AmqpTcpEndpoint Endpoint => new(_settings.Brokers[0].Host, _settings.Brokers[0].Port);

    public IDictionary<string, object?> ClientProperties => _settings.ClientProperties;

    public TimeSpan Heartbeat => 2 * _settings.KeepAlive;

    public bool IsOnline => Runtime.IsOnline;

    public long UnconfirmedCount => Runtime.UnconfirmedCount;

    public long RefusedCount => Runtime.RefusedCount;

    /// <inheritdoc cref="LeftoverSender.Completion"/>
    public Task<Leftovers> LeftoversSent => _leftovers.Completion;

    public static Connection Open(ConnectionSettings settings)
    {
        // Its tasks would otherwise keep the caller's async-local values alive for as long as it is open.
        using (ExecutionContext.SuppressFlow())
            return new(OutboxFolder.Open(settings), settings);
    }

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

    public async Task CloseAsync(
        ushort reasonCode, string reasonText, TimeSpan? timeout = null, bool abort = false, CancellationToken cancellationToken = default)
    {
        // A handler that awaits this must return first, so that its ack is saved. The closing then goes on without it.
        Task handlers = Task.WhenAll(_channels.Readers().SelectMany(reader => reader.HandlersOfCaller));
        if (_closing.TrySetResult())
        {
            var reason = new ShutdownEventArgs(ShutdownInitiator.Application, reasonCode, reasonText);
            _ = CloseOnceAsync(reason, timeout ?? _settings.CloseTimeout, cancellationToken);
        }

        if (await HandlerWorker.EndWithoutCallerAsync(handlers).ConfigureAwait(false))
            await _closed.Task.ConfigureAwait(false);
    }

    public ValueTask DisposeAsync() => new(this.CloseAsync());

    public void Dispose() => this.Close();

    private Channel CreateChannel(CreateChannelOptions? options) => _channels.Add(number =>
    {
        Runtime.ThrowIfEnded();
        return new Channel(Runtime, _settings, this, _channels, number, options);
    });

    private async Task CloseOnceAsync(ShutdownEventArgs reason, TimeSpan timeout, CancellationToken cancellationToken)
    {
        try
        {
            _channels.SetHandlerGrace(_settings.HandlerGraceOf(timeout));
            await _channels.CloseAllAsync(reason, cancellationToken).ConfigureAwait(false);

            // A client with no id and no folder can never come back, so the broker need not remember it.
            Runtime.ChangeOrEnd(_settings is { InMemoryOutbox: true, ClientId: null }, static (core, forGood) => core.Close(forGood));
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
        await _channels.CloseAllAsync(reason, CancellationToken.None).ConfigureAwait(false);
        TimeSpan grace = _settings.EventGrace;
        await Task.WhenAll(RaiseShutdownAsync(reason, grace), Log?.EndAsync(reason, unconfirmed, grace) ?? Task.CompletedTask)
            .ConfigureAwait(false);
    }
}
