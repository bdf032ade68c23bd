using Compatibility;
using HarakaMQ.Broker;

[assembly: AssemblyFixture(typeof(Server))]

namespace Compatibility;

/// <summary>
/// Three embedded brokers. Each connection starts at the next one, so that a scenario's connections are on different ones.
/// </summary>
public sealed class Server : IAsyncLifetime
{
    private readonly DirectoryInfo _folder = Directory.CreateTempSubdirectory("haraka-compatibility-");
    private readonly int[] _ports = [Ports.Reserve(), Ports.Reserve(), Ports.Reserve()];
    private BrokerHost[] _brokers = [];
    private int _connections;

    public ConnectionFactory Factory() => new()
    {
        HostName = "127.0.0.1",
        Port = _brokers[Interlocked.Increment(ref _connections) % _brokers.Length].AmqpEndPoint.Port,
    };

    public async ValueTask InitializeAsync()
    {
        var cluster = new ClusterSettings();
        Array.ForEach(_ports, port => cluster.Members.Add(new ClusterMember($"broker-{port}", $"127.0.0.1:{port}")));
        _brokers = await Task.WhenAll(cluster.Members.Select(member => BrokerHost.StartAsync(new BrokerSettings
        {
            Name = member.Name,
            DataDirectory = Path.Combine(_folder.FullName, member.Name),
            Cluster = cluster,
            Amqp = "127.0.0.1:0",
        })));

        // A member takes no connection until the cluster has formed.
        foreach (BrokerHost broker in _brokers)
        {
            var factory = new ConnectionFactory { HostName = "127.0.0.1", Port = broker.AmqpEndPoint.Port };
            await Eventually.Until(
                async () => await Record.ExceptionAsync(async () => await (await factory.CreateConnectionAsync()).DisposeAsync()) is null,
                "the member took a connection");
        }
    }

    public async ValueTask DisposeAsync()
    {
        await Task.WhenAll(_brokers.Select(broker => broker.DisposeAsync().AsTask()));
        await Task.WhenAll(_brokers.Select(broker => broker.Completion));
        _folder.Delete(recursive: true);
    }
}
