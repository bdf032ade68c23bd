using System.Text;
using HarakaMQ.Broker;
using RabbitMQ.Client;

namespace Compatibility;

public sealed record Order(string Item);

public sealed record Ask(int Number);

public sealed record Answer(int Number);

/// <summary>A broker for one framework, which is told nothing but its address.</summary>
public abstract class Site : IAsyncLifetime
{
    private BrokerHost _broker;

    protected DirectoryInfo Folder { get; } = Directory.CreateTempSubdirectory("haraka-frameworks-");

    /// <summary>For UDP and for AMQP.</summary>
    protected int Port { get; } = Ports.Reserve();

    public async ValueTask DisposeAsync()
    {
        GC.SuppressFinalize(this);
        await _broker.DisposeAsync();
        Folder.Delete(recursive: true);
    }

    public async ValueTask InitializeAsync() => _broker = await BrokerHost.StartAsync(new BrokerSettings
    {
        Listen = $"127.0.0.1:{Port}",
        Amqp = $"127.0.0.1:{Port}",
        DataDirectory = Path.Combine(Folder.FullName, "broker"),
    });

    /// <summary>Waits until a queue exists and has a message, and returns its body.</summary>
    protected async Task<string> TakeAsync(string queue)
    {
        await using IConnection connection = await new ConnectionFactory { HostName = "127.0.0.1", Port = Port }.CreateConnectionAsync();
        string body = null;
        await Eventually.Until(
            async () =>
            {
                await using IChannel channel = await connection.CreateChannelAsync();
                await Record.ExceptionAsync(async () =>
                    body = await channel.BasicGetAsync(queue, autoAck: true) is { } message
                        ? Encoding.UTF8.GetString(message.Body.Span) : null);
                return body is not null;
            },
            $"{queue} had a message");
        return body;
    }
}
