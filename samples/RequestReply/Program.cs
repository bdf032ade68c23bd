using System.Collections.Concurrent;
using System.Text;
using HarakaMQ.Client;
using HarakaMQ.Client.Events;

// A till asks a stock service several questions at once, and matches the answers by their correlation ids.
// Start `haraka broker` first, or give a broker's HOST:PORT.
var factory = new ConnectionFactory { HostName = args.FirstOrDefault() ?? "localhost" };

await using IConnection service = await factory.CreateConnectionAsync();
await using IChannel counter = await service.CreateChannelAsync();
await counter.QueueDeclareAsync("stock.questions", durable: true, exclusive: false, autoDelete: false);
var shelves = new Dictionary<string, int> { ["apples"] = 12, ["pears"] = 3 };
var clerk = new AsyncEventingBasicConsumer(counter);
clerk.ReceivedAsync += async (_, question) =>
{
    int count = shelves.GetValueOrDefault(Encoding.UTF8.GetString(question.Body.Span));
    var properties = new BasicProperties { CorrelationId = question.BasicProperties.CorrelationId };
    await counter.BasicPublishAsync(
        "", question.BasicProperties.ReplyTo!, mandatory: false, properties, Encoding.UTF8.GetBytes($"{count}"));
};
await counter.BasicConsumeAsync("stock.questions", autoAck: true, clerk);

await using IConnection till = await factory.CreateConnectionAsync();
await using IChannel channel = await till.CreateChannelAsync();
string answers = await channel.QueueDeclareAsync();
var open = new ConcurrentDictionary<string, TaskCompletionSource<string>>();
var listener = new AsyncEventingBasicConsumer(channel);
listener.ReceivedAsync += (_, answer) =>
{
    if (open.TryRemove(answer.BasicProperties.CorrelationId!, out TaskCompletionSource<string>? asker))
        asker.SetResult(Encoding.UTF8.GetString(answer.Body.Span));
    return Task.CompletedTask;
};
await channel.BasicConsumeAsync(answers, autoAck: true, listener);

foreach (string line in await Task.WhenAll(AskAsync("apples"), AskAsync("pears"), AskAsync("plums")))
    Console.WriteLine(line);

async Task<string> AskAsync(string item)
{
    // A question that nobody answers within half a minute is not worth answering later.
    var properties = new BasicProperties { CorrelationId = Guid.NewGuid().ToString(), ReplyTo = answers, Expiration = "30000" };
    TaskCompletionSource<string> answer = open[properties.CorrelationId] = new(TaskCreationOptions.RunContinuationsAsynchronously);
    await channel.BasicPublishAsync("", "stock.questions", mandatory: false, properties, Encoding.UTF8.GetBytes(item));
    return $"{item}: {await answer.Task.WaitAsync(TimeSpan.FromSeconds(30))} in stock";
}
