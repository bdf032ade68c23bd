using System.Collections.Concurrent;
using System.Text;
using HarakaMQ.Client;
using HarakaMQ.Client.Runtime;
using HarakaMQ.Protocol.Sessions;

namespace HarakaMQ.Tests.Client;

public sealed class ParkingTests : IAsyncLifetime
{
    private EmbeddedRig _rig;
    private IChannel _other;

    public async ValueTask InitializeAsync()
    {
        _rig = await EmbeddedRig.StartAsync();
        _other = (await _rig.ConnectAsync("other")).Channel;
    }

    public ValueTask DisposeAsync() => _rig.DisposeAsync();

    [Theory]
    [InlineData(false, 3)]
    [InlineData(true, 6)]
    public async Task A_loop_whose_body_always_throws_parks_the_message_unless_it_is_being_cancelled(bool isCancelled, int attempts)
    {
        IChannel channel = (await _rig.ConnectAsync("worker", it => it.HandlerAttempts = 3)).Channel;
        await (await channel.SubscribeAsync("t")).DisposeAsync();
        await channel.WaitForConfirmsAsync().InTime();
        await _other.PublishAsync("t", "poison");
        await _other.PublishAsync("t", "good");
        List<string> seen = [];

        while (!seen.Contains("good") && seen.Count < 6)
        {
            using var stop = new CancellationTokenSource();
            await Assert.ThrowsAsync<FormatException>(async () =>
            {
                await foreach (Message message in (await channel.SubscribeAsync("t")).WithCancellation(stop.Token))
                {
                    seen.Add(message.Text());
                    await (isCancelled ? stop.CancelAsync() : Task.CompletedTask);
                    throw new FormatException();
                }
            }).InTime();
        }

        Assert.Equal(attempts, seen.Count(body => body == "poison"));
        await channel.WaitForConfirmsAsync();
        Assert.Equal(!isCancelled, (await _rig.StatusAsync()).GetRawText().Contains("parked.worker"));
    }

    [Fact]
    public async Task A_parked_message_carries_its_exception_and_returns_to_its_own_subscription_alone()
    {
        IChannel channel = (await _rig.ConnectAsync("worker", it => it.HandlerAttempts = 1)).Channel;
        Mailbox bystander = await Mailbox.SubscribeAsync(channel, "#");
        var handled = new ConcurrentQueue<string>();
        bool isMended = false;
        foreach (string filter in new[] { "a.*", "b.*" })
        {
            await channel.SubscribeAsync(filter, message => handled.Enqueue(
                isMended ? $"{message.Text()} {message.Redelivered}" : throw new FormatException($"Bad \u00e9{new string('x', 2000)}")));
        }

        await channel.WaitForConfirmsAsync().InTime();
        foreach (string topic in new[] { "a.1", "b.1", "a.2", "b.2" })
            await _other.PublishAsync(topic, topic);
        await Eventually.Until(async () => (await AskAsync(AdminVerb.Peek, "parked.worker")).Contains("\"total\":4"), "all were parked");
        BasicGetResult parked = await _other.BasicGetAsync("parked.worker", autoAck: false);
        await _other.BasicRejectAsync(parked.DeliveryTag, requeue: true);
        await _other.WaitForConfirmsAsync();
        Assert.StartsWith(
            "System.FormatException: Bad \u00e9x", Encoding.UTF8.GetString((byte[])parked.BasicProperties.Headers["x-exception"]));

        isMended = true;
        Assert.Equal(
            "Returned 2 message(s) to the subscription that parked each. 2 are in 'parked.worker' now. A message stays there if it is "
            + "past its deadline, or if its subscription is gone or would drop its oldest to take it.",
            await AskAsync(AdminVerb.Redrive, "worker:b.*"));
        await Eventually.Until(() => handled.Count == 2, "they were handled");
        Assert.StartsWith("Returned 2 message(s)", await AskAsync(AdminVerb.Redrive, "parked.worker"));
        await Eventually.Until(() => handled.Count == 4, "they were handled");
        await _other.PublishAsync("last", "last");

        Assert.Equal(["b.1 True", "b.2 True", "a.1 True", "a.2 True"], handled);
        Assert.Equal(["a.1", "b.1", "a.2", "b.2", "last"], await bystander.TakeAsync(5));
    }

    private async Task<string> AskAsync(AdminVerb verb, string name) =>
        (await AdminQuery.AskAsync(new AdminCommand(verb, name), [new("127.0.0.1", _rig.Port)], null, Eventually.Limit, default)).Text;
}
