using HarakaMQ.Client;
using HarakaMQ.Client.Exceptions;

namespace HarakaMQ.Tests.Security;

public sealed class RefusedKeyTests
{
    [Theory]
    [InlineData("confirms")]
    [InlineData("declaration")]
    [InlineData("tracked publish")]
    public async Task Every_wait_for_the_broker_ends_with_the_cause_and_keeps_the_outbox(string wait)
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        var factory = new ConnectionFactory
        {
            HostName = $"127.0.0.1:{rig.Port}",
            AccessKey = Keys.Admin,
            InMemoryOutbox = true,
            CloseTimeout = TimeSpan.Zero,
            ContinuationTimeout = TimeSpan.FromHours(1),
        };
        await using IConnection connection = await factory.CreateConnectionAsync();
        IChannel channel = await connection.CreateChannelAsync(new CreateChannelOptions(true, true));
        await channel.PublishAsync("t", "kept");

        Task waiting = wait switch
        {
            "confirms" => channel.WaitForConfirmsAsync(),
            "declaration" => channel.QueueDeclareAsync("q"),
            _ => channel.BasicPublishAsync("", "q", "kept"u8.ToArray()).AsTask(),
        };

        Assert.Contains("key", (await Assert.ThrowsAsync<AuthenticationFailureException>(() => waiting.InTime())).Message);
        Assert.Equal(wait == "tracked publish" ? 2 : 1, connection.UnconfirmedCount);
    }
}
