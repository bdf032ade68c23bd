using System.Text;
using System.Threading.Channels;
using HarakaMQ.Broker;
using HarakaMQ.Client;
using Tour;

// A broker, a sensor and a display in one process. The sensor's readings survive a cut link and a broker restart.
DirectoryInfo folder = Directory.CreateTempSubdirectory("haraka-tour-");
var settings = new BrokerSettings { Listen = "127.0.0.1:0", DataDirectory = Path.Combine(folder.FullName, "broker") };
BrokerHost broker = await BrokerHost.StartAsync(settings);
settings.Listen = broker.EndPoint.ToString();
using var link = new Link(broker.EndPoint);

var shown = Channel.CreateBounded<string>(100);
List<string> published = [];
List<string> received = [];

IConnection display = await StartDisplayAsync();
IConnection sensor = await ConnectAsync("sensor", link.Port);
IChannel readings = await sensor.CreateChannelAsync();

Console.WriteLine("1. All is well.");
await PublishAsync(2);
await ShowAsync();

Console.WriteLine("\n2. The sensor's link is cut. Publishing still works: readings wait in its outbox on disk.");
var offline = new TaskCompletionSource();
sensor.OfflineAsync += (_, _) => Task.FromResult(offline.TrySetResult());
link.IsCut = true;
await PublishAsync(2);
await offline.Task;
Console.WriteLine($"   sensor is offline, with {sensor.UnconfirmedCount} unconfirmed. The link comes back.");
link.IsCut = false;
await ShowAsync();

Console.WriteLine("\n3. The display goes away. Its readings wait in the broker, which then stops.");
await display.DisposeAsync();
await PublishAsync(2);
await readings.WaitForConfirmsAsync();
await broker.DisposeAsync();
Console.WriteLine("   broker is down");
await PublishAsync(1);

Console.WriteLine("\n4. The broker starts again, and the display returns.");
broker = await BrokerHost.StartAsync(settings);
display = await StartDisplayAsync();
await ShowAsync();

await sensor.DisposeAsync();
await display.DisposeAsync();
await broker.DisposeAsync();
folder.Delete(recursive: true);

bool whole = received.SequenceEqual(published) && shown.Reader.Count == 0;
Console.WriteLine(
    whole ? $"\nAll {received.Count} readings arrived, once each and in order." : "\nThe readings did not arrive as they were sent.");
return whole ? 0 : 1;

Task<IConnection> ConnectAsync(string id, int port) =>
    new ConnectionFactory { HostName = "127.0.0.1", Port = port, ClientId = id, DataDirectory = Path.Combine(folder.FullName, id) }
        .CreateConnectionAsync();

async Task<IConnection> StartDisplayAsync()
{
    IConnection connection = await ConnectAsync("display", broker.EndPoint.Port);
    IChannel channel = await connection.CreateChannelAsync();
    await channel.SubscribeAsync("sensors.*.temp", message => shown.Writer.WriteAsync(Encoding.UTF8.GetString(message.Body.Span)));
    await channel.WaitForConfirmsAsync();
    return connection;
}

async Task PublishAsync(int count)
{
    for (; count > 0; count--)
    {
        published.Add($"reading {published.Count + 1}");
        await readings.PublishAsync("sensors.kitchen.temp", Encoding.UTF8.GetBytes(published[^1]));
        Console.WriteLine($"   sensor saved  {published[^1]}");
    }
}

async Task ShowAsync()
{
    while (received.Count < published.Count)
    {
        received.Add(await shown.Reader.ReadAsync());
        Console.WriteLine($"   display got   {received[^1]}");
    }
}
