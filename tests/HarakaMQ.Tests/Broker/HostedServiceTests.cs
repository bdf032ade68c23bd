using HarakaMQ.Broker;
using HarakaMQ.Broker.Services;
using HarakaMQ.Client;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Diagnostics.HealthChecks;
using Microsoft.Extensions.Hosting;

namespace HarakaMQ.Tests.Broker;

public sealed class HostedServiceTests : IAsyncDisposable
{
    private readonly EmbeddedRig _rig = new();

    public ValueTask DisposeAsync() => _rig.DisposeAsync();

    [Fact]
    public async Task The_broker_serves_from_before_the_other_services_start_until_after_they_stop()
    {
        (_, IChannel channel) = await _rig.ConnectAsync("app");
        using IHost host = Build(services => services.AddHostedService(_ => new Errands(ConfirmAsync, ConfirmAsync)));
        Assert.Equal(HealthStatus.Unhealthy, (await CheckAsync(host)).Status);

        await host.StartAsync().InTime();
        Assert.Equal(HealthStatus.Healthy, (await CheckAsync(host)).Status);
        await host.StopAsync().InTime();

        Assert.True(await CheckAsync(host) is { Status: HealthStatus.Unhealthy, Description: "The broker has stopped." });
        await _rig.StartBrokerAsync();

        async Task ConfirmAsync()
        {
            await channel.PublishAsync("t", "x");
            await channel.WaitForConfirmsAsync();
        }
    }

    [Fact]
    public async Task A_broker_that_cannot_start_fails_the_start_of_the_host()
    {
        using IHost host = Build(services => services.AddHarakaBroker(settings => settings.MaxDiskBytes = 1));

        Assert.Contains("MaxDiskBytes", (await Assert.ThrowsAsync<BrokerSettingsException>(() => host.StartAsync())).Message);
    }

    [Fact]
    public async Task A_host_that_fails_to_start_frees_the_port_and_the_folder()
    {
        using (IHost host = Build(services => services.AddHostedService(_ => new Errands(() => throw new FormatException(), null))))
            await Assert.ThrowsAsync<FormatException>(() => host.StartAsync());

        await _rig.StartBrokerAsync();
    }

    [Fact]
    public async Task A_host_that_is_disposed_without_a_stop_sees_no_failure_of_the_broker()
    {
        BrokerService service;
        using (IHost host = Build())
        {
            await host.StartAsync();
            service = host.Services.GetRequiredService<BrokerService>();
        }

        Assert.Equal(TaskStatus.RanToCompletion, service.ExecuteTask.Status);
    }

    [Fact]
    public async Task A_broker_that_fails_stops_the_host_and_the_check_says_why()
    {
        using IHost host = Build();
        await host.StartAsync();

        host.Services.GetRequiredService<BrokerService>().Broker.Instance.Field<TaskCompletionSource<Exception>>()
            .SetResult(new IOException("The disk is on fire."));
        await host.WaitForShutdownAsync().InTime();

        HealthReportEntry health = await CheckAsync(host);
        Assert.Equal(HealthStatus.Unhealthy, health.Status);
        Assert.EndsWith("The disk is on fire.", health.Description);
    }

    [Fact]
    public async Task A_full_broker_is_degraded()
    {
        using IHost host = Build(services => services.AddHarakaBroker(settings => settings.MaxDiskBytes = 64 * 1024));
        await host.StartAsync();
        (_, IChannel channel) = await _rig.ConnectAsync("app");
        await channel.QueueDeclareAsync("q", durable: true, exclusive: false, autoDelete: false);

        await channel.BasicPublishAsync("", "q", new byte[100_000]);

        await Eventually.Until(async () => (await CheckAsync(host)).Status == HealthStatus.Degraded, "it was degraded");
        Assert.Contains("MaxDiskBytes", (await CheckAsync(host)).Description);
    }

    [Fact]
    public async Task A_member_without_a_majority_is_degraded()
    {
        using IHost host = Build(services => services.AddHarakaBroker(settings => (settings.Name, settings.Cluster) = ("a", new()
        {
            Members = { new("a", settings.Listen), new("b", $"127.0.0.1:{Ports.Reserve()}"), new("c", $"127.0.0.1:{Ports.Reserve()}") },
        })));
        await host.StartAsync();

        HealthReportEntry health = await CheckAsync(host);

        Assert.Equal(HealthStatus.Degraded, health.Status);
        Assert.Contains("majority", health.Description);
    }

    private static async Task<HealthReportEntry> CheckAsync(IHost host) =>
        (await host.Services.GetRequiredService<HealthCheckService>().CheckHealthAsync()).Entries["haraka-broker"];

    private IHost Build(Action<IServiceCollection> more = null)
    {
        HostApplicationBuilder builder = Host.CreateEmptyApplicationBuilder(null);
        builder.Services.AddHarakaBroker(
            settings => (settings.Listen, settings.DataDirectory) = ($"127.0.0.1:{_rig.Port}", _rig.Folder["broker"]));
        builder.Services.AddHealthChecks().AddHarakaBroker();
        more?.Invoke(builder.Services);

        // The host starts its services in the order of registration, and this puts the broker's last.
        ServiceDescriptor broker = builder.Services.First(service => service.ServiceType == typeof(IHostedService));
        builder.Services.Remove(broker);
        builder.Services.Add(broker);
        return builder.Build();
    }

    private sealed class Errands(Func<Task> atStart, Func<Task> atStop) : IHostedService
    {
        public Task StartAsync(CancellationToken cancellationToken) => atStart();

        public Task StopAsync(CancellationToken cancellationToken) => atStop();
    }
}
