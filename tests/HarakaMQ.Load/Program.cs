using System.Globalization;
using HarakaMQ.Client;
using HarakaMQ.Load;

// Usage: HarakaMQ.Load HOST:PORT[,HOST:PORT…] ID FOLDER KEEP_ALIVE_SECONDS [KEY]
// Runs each line of standard input as a command, and answers "done" with the number of the next reading to publish.
// Whatever may have cost or repeated a message goes to standard error.
var factory = new ConnectionFactory
{
    ClientId = args[1],
    DataDirectory = args[2],
    KeepAlive = TimeSpan.FromSeconds(Number(args[3])),
    AccessKey = args.ElementAtOrDefault(4),
    ContinuationTimeout = TimeSpan.FromMinutes(2),
};
await using IConnection connection = await factory.CreateConnectionAsync(args[0].Split(','));
connection.WarningAsync += (_, warning) => Console.Error.WriteLineAsync($"{warning.Kind}: {warning.Text}");
connection.CallbackExceptionAsync += (_, failure) => Console.Error.WriteLineAsync(failure.Exception.ToString());

await using IChannel channel = await connection.CreateChannelAsync();
var publisher = new Publisher(channel, factory.ClientId);
var receiver = new Receiver(channel);
while (Console.ReadLine() is { } line)
{
    await (line.Split(' ') switch
    {
        ["publish", var first, var count] => publisher.PublishAsync(Number(first), Number(count)),
        ["stream"] => StartStream(),
        ["stop"] => publisher.StopAsync(),
        ["confirm"] => channel.WaitForConfirmsAsync(),
        ["subscribe", var filter] => receiver.SubscribeAsync(filter),
        ["declare", var queue] => receiver.DeclareAsync(queue),
        ["consume", var queue] => receiver.ConsumeAsync(queue),
        ["hold", var queue, var count] => receiver.TakeAsync(queue, Number(count), rejects: false),
        ["reject", var queue, var count] => receiver.TakeAsync(queue, Number(count), rejects: true),
        ["suspend"] => connection.SuspendAsync(),
        ["resume"] => connection.ResumeAsync(),
        _ => throw new ArgumentException($"There is no command '{line}'."),
    });
    Console.WriteLine($"done {publisher.Next}");
}

Task StartStream()
{
    publisher.StartStream();
    return Task.CompletedTask;
}

static int Number(string text) => int.Parse(text, CultureInfo.InvariantCulture);
