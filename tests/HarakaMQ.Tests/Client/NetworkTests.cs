using HarakaMQ.Client;
using HarakaMQ.Client.Exceptions;

namespace HarakaMQ.Tests.Client;

/// <summary>Suspension and awkward networks, on real sockets.</summary>
public sealed class NetworkTests
{
    [Fact]
    public async Task A_suspended_connection_saves_says_why_nothing_is_confirmed_and_sends_on_resuming()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        (IConnection connection, IChannel channel) = await rig.ConnectAsync("phone");
        Mailbox mailbox = await Mailbox.SubscribeAsync(channel, "t");

        await connection.SuspendAsync();
        await channel.PublishAsync("t", "in the background");
        channel.ContinuationTimeout = TimeSpan.FromMilliseconds(100);
        Assert.Contains("suspended", (await Assert.ThrowsAsync<BrokerUnreachableException>(() => channel.WaitForConfirmsAsync())).Message);
        await connection.ResumeAsync();

        Assert.Equal(["in the background"], await mailbox.TakeAsync(1));
    }

    [Theory]
    [InlineData("0.0.0.0")]
    [InlineData("[::]")]
    public async Task A_broker_with_several_addresses_answers_from_the_one_that_it_was_called_on(string listen)
    {
        Assert.SkipUnless(Namespaces.AreAvailable, "It needs Linux with user namespaces, iproute2 and nftables.");
        using var network = new Namespaces();
        using var rig = new ProcessRig();
        network.AddAddressAndHideTheFirst(host: 1, "10.77.1.3");
        rig.Own(new Haraka(
            rig.Folder, ["broker", "--listen", $"{listen}:11100"], new() { ["HARAKA_ALLOW_ANONYMOUS"] = "true" },
                launcher: network.Enter(1)));
        File.WriteAllText(rig.Folder["large"], new string('x', 100_000));

        foreach (string[] command in new string[][] { ["pub", "t", "--file", "large", "--retain"], ["sub", "t", "--count", "1"] })
        {
            Haraka client =
                rig.Own(new Haraka(rig.Folder, [.. command, "--broker", "10.77.1.3", "--timeout", "100"], launcher: network.Enter(2)));
            Assert.True(await client.ExitAsync() == 0, client.Errors);
        }
    }
}
