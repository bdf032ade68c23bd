using Compatibility;
using HarakaMQ.Broker;

[assembly: AssemblyFixture(typeof(Server))]

namespace Compatibility;

/// <summary>An embedded HarakaMQ broker. Each connection gets an outbox of its own on disk.</summary>
public sealed class Server : IAsyncLifetime
{
    private readonly DirectoryInfo _folder = Directory.CreateTempSubdirectory("haraka-compatibility-");
    private BrokerHost _broker;

    public ConnectionFactory Factory() => new()
    {
        HostName = "127.0.0.1",
        Port = _broker.EndPoint.Port,
        DataDirectory = Path.Combine(_folder.FullName, Path.GetRandomFileName()),
        CloseTimeout = Eventually.Limit,
    };

    public async ValueTask InitializeAsync() =>
        _broker = await BrokerHost.StartAsync(new BrokerSettings
        {
            Listen = "127.0.0.1:0",
            DataDirectory = Path.Combine(_folder.FullName, "broker"),
        });

    public async ValueTask DisposeAsync()
    {
        await _broker.DisposeAsync();
        _folder.Delete(recursive: true);
    }
}
