using Compatibility;
using HarakaMQ.Broker;

[assembly: AssemblyFixture(typeof(Server))]

namespace Compatibility;

/// <summary>An embedded HarakaMQ broker, for RabbitMQ's own client.</summary>
public sealed class Server : IAsyncLifetime
{
    private readonly DirectoryInfo _folder = Directory.CreateTempSubdirectory("haraka-compatibility-");
    private BrokerHost _broker;

    public ConnectionFactory Factory() => new() { HostName = "127.0.0.1", Port = _broker.AmqpEndPoint.Port };

    public async ValueTask InitializeAsync() =>
        _broker = await BrokerHost.StartAsync(new BrokerSettings
        {
            Listen = "127.0.0.1:0",
            Amqp = "127.0.0.1:0",
            DataDirectory = Path.Combine(_folder.FullName, "broker"),
        });

    public async ValueTask DisposeAsync()
    {
        await _broker.DisposeAsync();
        _folder.Delete(recursive: true);
    }
}
