using System.Text;
using HarakaMQ.Client;
using SleepySensor;

// A greenhouse sensor that is awake for a moment at a time, and the panel that talks to it.
// Start `haraka broker` first, or give a broker's HOST:PORT. If that broker has a secret, put an access key in HARAKA_KEY.
// As one native file: dotnet publish samples/SleepySensor -p:PublishAot=true
string broker = args.FirstOrDefault() ?? "localhost";
string? key = Environment.GetEnvironmentVariable("HARAKA_KEY") is { Length: > 0 } given ? given : null;
await using IConnection panelConnection = await new ConnectionFactory { HostName = broker, AccessKey = key }.CreateConnectionAsync();
await using IChannel panel = await panelConnection.CreateChannelAsync();

await WakeSensorAsync(new Reading(18.5, 97), commandsDue: 0);

Console.WriteLine("The panel sends two commands to the sleeping sensor. One is of use for a moment only.");
await panel.PublishAsync("greenhouse.commands", "blink"u8.ToArray(), new PublishOptions { ValidFor = TimeSpan.FromMilliseconds(100) });
await panel.PublishAsync("greenhouse.commands", "calibrate"u8.ToArray());
await panel.WaitForConfirmsAsync();
await Task.Delay(300);

await WakeSensorAsync(new Reading(19.25, 96), commandsDue: 1);

var shown = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
await panel.SubscribeAsync("greenhouse.reading", ReadingFormatter.Instance, (reading, message) =>
{
    Console.WriteLine($"The panel subscribes only now, and is given the {(message.Retained ? "retained" : "live")} {reading}.");
    shown.TrySetResult();
});
await shown.Task;

await foreach (Message message in await panel.SubscribeAsync("greenhouse.web"))
{
    Console.WriteLine($"As JSON it says {message.ReadJson(ReadingJson.Default.Reading).Celsius} °C, and is from {message.Publisher}.");
    break;
}

async Task WakeSensorAsync(Reading reading, int commandsDue)
{
    var factory = new ConnectionFactory
    {
        HostName = broker,
        AccessKey = key,
        ClientId = "greenhouse-sensor",
        KeepAlive = TimeSpan.Zero,

        // Published only if the sensor dies while it is awake. Going back to sleep is an orderly close.
        Will = new LastWill("greenhouse.trouble", "the sensor went silent"u8.ToArray()),
    };
    await using IConnection connection = await factory.CreateConnectionAsync();
    await using IChannel channel = await connection.CreateChannelAsync();
    var obeyed = new SemaphoreSlim(0);
    await channel.SubscribeAsync("greenhouse.commands", command =>
    {
        Console.WriteLine($"The sensor obeys '{Encoding.UTF8.GetString(command.Body.Span)}'.");
        obeyed.Release();
    });

    await channel.PublishAsync("greenhouse.reading", reading, ReadingFormatter.Instance, new PublishOptions { Retain = true });
    await channel.PublishJsonAsync("greenhouse.web", reading, ReadingJson.Default.Reading, new PublishOptions { Retain = true });
    await channel.WaitForConfirmsAsync();
    for (; commandsDue > 0; commandsDue--)
        await obeyed.WaitAsync();
    Console.WriteLine($"The sensor has sent {reading}, and sleeps.");
}
