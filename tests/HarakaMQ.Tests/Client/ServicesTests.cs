using System.Collections.Concurrent;
using HarakaMQ.Client;
using Microsoft.Extensions.Configuration;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Diagnostics.HealthChecks;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Tests.Client;

/// <summary>The client in a host: registration, settings, the log and the health check.</summary>
public sealed class ServicesTests : IDisposable
{
    private readonly Log _log = new();

    public void Dispose() => _log.Dispose();

    [Fact]
    public async Task A_host_takes_its_settings_from_configuration_and_closes_the_connection_with_its_container()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        Mailbox mailbox = await Mailbox.SubscribeAsync((await rig.ConnectAsync("reader")).Channel, "t");
        IConfiguration settings = new ConfigurationBuilder().AddInMemoryCollection(
            [new("HostName", $"127.0.0.1:{rig.Port}"), new("InMemoryOutbox", "true"), new("CloseTimeout", "00:02:00")]).Build();
        IServiceCollection registered = new ServiceCollection().AddHarakaClient().Configure<ConnectionFactory>(settings);
        IConnection connection;
        using (ServiceProvider services = registered.BuildServiceProvider())
        {
            IHostedService hosted = services.GetRequiredService<IHostedService>();
            await hosted.StartAsync(default);
            connection = services.GetRequiredService<IConnection>();
            await hosted.StopAsync(default);
            await services.GetRequiredService<IChannel>().PublishAsync("t", "last words");
        }

        Assert.False(connection.IsOpen);
        Assert.Equal(["last words"], await mailbox.TakeAsync(1));
    }

    [Fact]
    public async Task A_bad_setting_stops_the_host_from_starting()
    {
        await using ServiceProvider services = Services(factory => factory.HandlerAttempts = 0);
        IHostedService hosted = services.GetServices<IHostedService>().First();

        Assert.Contains("HandlerAttempts", (await Assert.ThrowsAsync<ArgumentException>(() => hosted.StartAsync(default))).Message);
    }

    [Fact]
    public async Task Health_and_the_log_follow_the_connection_from_idle_to_its_end()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        using var relay = new Relay(rig.Port) { IsCut = true };
        await using ServiceProvider services = Services(factory => (factory.Port, factory.ClientId) = (relay.Port, "twin"));
        await UntilAsync(services, HealthStatus.Healthy, "asked");
        IConnection connection = services.GetRequiredService<IConnection>();

        await services.GetRequiredService<IChannel>().SubscribeAsync("t", _ => { });
        await UntilAsync(services, HealthStatus.Degraded, $"127.0.0.1:{relay.Port}");
        await connection.SuspendAsync();
        await UntilAsync(services, HealthStatus.Degraded, "suspended");
        relay.IsCut = false;
        await connection.ResumeAsync();
        await UntilAsync(services, HealthStatus.Healthy, "Online");
        await services.GetRequiredService<IChannel>().WaitForConfirmsAsync();
        await Mailbox.SubscribeAsync((await rig.ConnectAsync("twin")).Channel, "t");
        await UntilAsync(services, HealthStatus.Unhealthy, "twin");

        await Eventually.Until(() => _log.Names.Contains("Failed"), "the end was logged");
        Assert.Equal(["Offline", "Online", "Failed"], _log.Names.Where(name => name is "Offline" or "Online" or "Failed").Distinct());
    }

    [Fact]
    public async Task A_refused_key_degrades_health_and_is_not_logged_as_silence()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        await using ServiceProvider services = Services(factory => (factory.Port, factory.AccessKey) = (rig.Port, Keys.Admin));
        IConnection connection = services.GetRequiredService<IConnection>();
        var offline = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        connection.OfflineAsync += (_, _) => Task.FromResult(offline.TrySetResult());

        await services.GetRequiredService<IChannel>().PublishAsync("t", "x");

        await UntilAsync(services, HealthStatus.Degraded, "key");
        await offline.Task.InTime();
        await connection.DisposeAsync();
        await Eventually.Until(() => _log.Names.Contains("ClosedUnconfirmed"), "the close was logged");
        Assert.Equal(["Blocked", "ClosedUnconfirmed"], _log.Names.SkipWhile(name => name != "Blocked"));
    }

    [Fact]
    public async Task A_refused_subscription_and_a_parked_message_each_degrade_health()
    {
        await using var rig = new EmbeddedRig();
        await rig.StartBrokerAsync(settings => settings.SecretFile = Keys.WriteSecret(rig.Folder));
        string key = Keys.Issue("app", ["t"], ["t"]);
        await using ServiceProvider services = Services(it => (it.Port, it.AccessKey, it.HandlerAttempts) = (rig.Port, key, 1));
        IChannel channel = services.GetRequiredService<IChannel>();

        await channel.SubscribeAsync("secret.#", _ => { });
        await UntilAsync(services, HealthStatus.Degraded, "--subscribe 'secret.#'");
        await channel.UnsubscribeAsync("secret.#");
        await UntilAsync(services, HealthStatus.Healthy, "Online");
        await channel.SubscribeAsync("t", void (_) => throw new FormatException("Not a number."));
        await channel.PublishAsync("t", "x");
        await UntilAsync(services, HealthStatus.Degraded, "Not a number.");
    }

    [Fact]
    public async Task A_connection_that_cannot_be_opened_is_unhealthy()
    {
        await using ServiceProvider services = Services(factory => factory.HandlerAttempts = 0);

        await UntilAsync(services, HealthStatus.Unhealthy, "HandlerAttempts");
    }

    [Fact]
    public async Task A_failing_handler_is_logged_once_and_a_logger_that_hangs_holds_nothing_up()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        await using ServiceProvider services = Services(factory => (factory.Port, factory.HandlerAttempts) = (rig.Port, 1));
        IChannel channel = services.GetRequiredService<IChannel>();
        var unstuck = new TaskCompletionSource();
        _log.Stuck = unstuck.Task;
        await channel.SubscribeAsync(
            "t", message => message.Text() == "bad" ? throw new FormatException() : Task.FromResult(unstuck.TrySetResult()));

        await channel.PublishAsync("t", "bad");
        await channel.PublishAsync("t", "good");

        await Eventually.Until(() => _log.Names.Contains("Warning"), "the parking was logged");
        Assert.Single(_log.Names, "CallbackFailed");
    }

    private static Task UntilAsync(IServiceProvider services, HealthStatus status, string words) => Eventually.Until(
        async () => (await services.GetRequiredService<HealthCheckService>().CheckHealthAsync()).Entries["haraka-client"] is var entry
            && entry.Status == status && entry.Description.Contains(words, StringComparison.Ordinal),
        $"the client was {status} with '{words}'");

    private ServiceProvider Services(Action<ConnectionFactory> configure) => new ServiceCollection()
        .AddLogging(logging => logging.AddProvider(_log).AddFilter((category, _) => category == "HarakaMQ.Client"))
        .AddHarakaClient(factory => (factory.HostName, factory.InMemoryOutbox, factory.CloseTimeout) = ("127.0.0.1", true, TimeSpan.Zero))
        .AddHarakaClient(configure)
        .AddHealthChecks().AddHarakaClient().Services
        .BuildServiceProvider();

    private sealed class Log : ILoggerProvider, ILogger
    {
        public ConcurrentQueue<string> Names { get; } = new();

        public Task Stuck { get; set; } = Task.CompletedTask;

        public ILogger CreateLogger(string categoryName) => this;

        public IDisposable BeginScope<TState>(TState state) => null;

        public bool IsEnabled(LogLevel logLevel) => true;

        void ILogger.Log<TState>(LogLevel level, EventId id, TState state, Exception error, Func<TState, Exception, string> format)
        {
            Stuck.Wait();
            Names.Enqueue(id.Name);
        }

        public void Dispose()
        {
        }
    }
}
