using HarakaMQ.Client;

namespace HarakaMQ.Tests.Client;

/// <summary>Limits are refused in the call itself, with no broker, and leave the channel open.</summary>
public sealed class LimitTests
{
    [Theory]
    [InlineData("topic")]
    [InlineData("filter")]
    [InlineData("queue")]
    [InlineData("exchange")]
    [InlineData("routing key")]
    [InlineData("client id")]
    public async Task A_name_may_have_255_bytes_and_one_more_is_refused_with_both_numbers(string what)
    {
        await using var rig = new EmbeddedRig();
        (_, IChannel channel) = await rig.ConnectAsync(null);
        Task UseAsync(string name) => what switch
        {
            "topic" => channel.PublishAsync(name, "x").AsTask(),
            "filter" => channel.SubscribeAsync(name),
            "queue" => channel.QueueDeclareAsync(name, true, false, false, noWait: true),
            "exchange" => channel.ExchangeDeclareAsync(name, ExchangeType.Topic, true, false, noWait: true),
            "routing key" => channel.BasicPublishAsync("", name, new byte[1]).AsTask(),
            _ => rig.ConnectAsync(name, factory => (factory.DataDirectory, factory.InMemoryOutbox) = (null, true)),
        };

        var error = await Assert.ThrowsAsync<ArgumentException>(() => UseAsync(new string('ø', 128)));
        await UseAsync(new string('ø', 127) + "a");

        Assert.Contains("is 256 bytes of UTF-8 and the limit is 255", error.Message);
    }

    [Fact]
    public async Task A_body_over_MaxMessageBytes_is_refused_with_its_size_the_limit_and_the_remedy()
    {
        await using var rig = new EmbeddedRig();
        (IConnection connection, IChannel channel) = await rig.ConnectAsync(null, factory => factory.MaxMessageBytes = 1000);

        var error = await Assert.ThrowsAsync<ArgumentException>(async () => await channel.PublishAsync("door", new byte[1001]));
        await Assert.ThrowsAsync<ArgumentException>(async () => await channel.BasicPublishAsync("", "q", new byte[1001]));
        await channel.PublishAsync("door", new byte[1000]);

        Assert.Equal(
            "Not sent: the message for 'door' is 1,001 bytes; the limit is 1,000. Split it, or raise MaxMessageBytes.", error.Message);
        Assert.Equal(1, connection.UnconfirmedCount);
    }

    [Theory]
    [InlineData(0)]
    [InlineData((16 * 1024 * 1024) + 1)]
    public async Task MaxMessageBytes_cannot_be_set_beyond_what_the_protocol_carries(int bytes)
    {
        await using var rig = new EmbeddedRig();

        var error = await Assert.ThrowsAsync<ArgumentException>(() => rig.ConnectAsync(null, factory => factory.MaxMessageBytes = bytes));

        Assert.Contains("from 1 to 16 MiB", error.Message);
    }
}
