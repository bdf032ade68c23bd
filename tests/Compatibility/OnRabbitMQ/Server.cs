using Compatibility;
using HarakaMQ.Peers;

[assembly: AssemblyFixture(typeof(Server))]

namespace Compatibility;

/// <summary>A real RabbitMQ. Without one every scenario is skipped, unless REQUIRE_RABBITMQ is set, as in CI.</summary>
public sealed class Server : IAsyncLifetime
{
    private RabbitMqServer _server;

    public ConnectionFactory Factory()
    {
        Assert.SkipWhen(_server is null, RabbitMqServer.HowToInstall);
        return new ConnectionFactory { HostName = "127.0.0.1", Port = _server.Port };
    }

    public async ValueTask InitializeAsync()
    {
        if (RabbitMqServer.Program is not null || Environment.GetEnvironmentVariable("REQUIRE_RABBITMQ") is not null)
            _server = await RabbitMqServer.StartAsync();
        else
            TestContext.Current.SendDiagnosticMessage($"Skipping the scenarios on RabbitMQ. {RabbitMqServer.HowToInstall}");
    }

    public async ValueTask DisposeAsync() => _server?.Dispose();
}
