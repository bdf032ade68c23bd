using System.Text;
using HarakaMQ.Client;
using HarakaMQ.Client.Events;

// Two workers share a queue of print jobs. A job that keeps failing ends up in a second queue, with the reason.
// Start `haraka broker` first, or give a broker's HOST:PORT.
var factory = new ConnectionFactory { HostName = args.FirstOrDefault() ?? "localhost" };
await using IConnection connection = await factory.CreateConnectionAsync();
await using IChannel office = await connection.CreateChannelAsync(new CreateChannelOptions(
    publisherConfirmationsEnabled: true, publisherConfirmationTrackingEnabled: true));

await office.QueueDeclareAsync("print.failed", durable: true, exclusive: false, autoDelete: false);
await office.QueueDeclareAsync("print.jobs", durable: true, exclusive: false, autoDelete: false, new Dictionary<string, object?>
{
    ["x-delivery-limit"] = 2,
    ["x-dead-letter-exchange"] = "",
    ["x-dead-letter-routing-key"] = "print.failed",
});

string[] documents = ["invoice", "poster", "corrupt scan", "letter", "report"];
var finished = new SemaphoreSlim(0);
await StartWorkerAsync("upstairs");
await StartWorkerAsync("downstairs");

var failures = new AsyncEventingBasicConsumer(office);
failures.ReceivedAsync += (_, job) =>
{
    string reason = Encoding.UTF8.GetString((byte[])job.BasicProperties.Headers!["x-first-death-reason"]!);
    Console.WriteLine($"The office gives up on the {Encoding.UTF8.GetString(job.Body.Span)} ({reason}).");
    finished.Release();
    return Task.CompletedTask;
};
await office.BasicConsumeAsync("print.failed", autoAck: true, failures);

foreach (string document in documents)
    await office.BasicPublishAsync(exchange: "", routingKey: "print.jobs", mandatory: true, Encoding.UTF8.GetBytes(document));
foreach (string _ in documents)
    await finished.WaitAsync();

async Task StartWorkerAsync(string printer)
{
    IChannel channel = await connection.CreateChannelAsync();

    // One job at a time, so that the next goes to whichever printer is free.
    await channel.BasicQosAsync(prefetchSize: 0, prefetchCount: 1, global: false);
    var worker = new AsyncEventingBasicConsumer(channel);
    worker.ReceivedAsync += async (_, job) =>
    {
        string document = Encoding.UTF8.GetString(job.Body.Span);
        await Task.Delay(100);
        if (document.StartsWith("corrupt", StringComparison.Ordinal))
        {
            Console.WriteLine($"The {printer} printer jams on the {document}.");
            await channel.BasicNackAsync(job.DeliveryTag, multiple: false, requeue: true);
            return;
        }

        Console.WriteLine($"The {printer} printer has printed the {document}.");
        await channel.BasicAckAsync(job.DeliveryTag, multiple: false);
        finished.Release();
    };
    await channel.BasicConsumeAsync("print.jobs", autoAck: false, worker);
}
