using System.Net.Sockets;
using HarakaMQ.Broker;
using HarakaMQ.Client;
using HarakaMQ.Client.Api;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.UdpTransport.Sockets;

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

    [Fact]
    public async Task A_burst_arrives_whole_through_socket_buffers_of_208_KiB()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        (IConnection connection, IChannel channel) = await rig.ConnectAsync("phone");
        Mailbox mailbox = await Mailbox.SubscribeAsync(channel, "t");
        Socket[] sockets = [.. new object[] { rig.Field<BrokerHost>().Instance, ((Connection)connection).Runtime }
            .SelectMany(owner => owner.Field<EndpointDriver>().Field<SocketSet>().All).Select(socket => socket.Field<Socket>())];
        Assert.Equal(2, sockets.Length);

        // The cap itself is the whole machine's to set. Asking for no more than it has the same effect.
        Array.ForEach(sockets, socket => socket.ReceiveBufferSize = socket.SendBufferSize = 208 * 1024);
        string[] bodies = [.. ProcessRig.Numbers(0, 20).Select(number => number.PadRight(500_000))];
        foreach (string body in bodies)
            await channel.PublishAsync("t", body);

        Assert.Equal(bodies, await mailbox.TakeAsync(bodies.Length));
    }

    [Fact]
    public async Task A_stopped_subscriber_is_taken_as_away_and_gets_what_it_missed_when_it_continues()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        using var processes = new ProcessRig();
        (_, IChannel channel) = await rig.ConnectAsync(null);
        Haraka subscriber = await processes.StartSubscriberAsync(
            "t", "--id", "phone", "--keep-alive", "1", "--broker", $"127.0.0.1:{rig.Port}");

        subscriber.Signal("STOP");
        await channel.PublishAsync("t", "before it was missed");
        await Eventually.Until(
            async () => (await rig.StatusAsync()).GetProperty("queues")[0].GetProperty("consumers").GetInt32() == 0, "its lease expired");
        await channel.PublishAsync("t", "afterwards");
        subscriber.Signal("CONT");

        // A lease that expires before an ack arrives may repeat that message.
        await subscriber.UntilAsync(it => it.Output.Contains("afterwards"), "it had caught up");
        Assert.Equal(["before it was missed", "afterwards"], subscriber.Output.Distinct());
    }

    [Fact]
    public async Task A_stopped_broker_confirms_what_was_published_meanwhile_when_it_continues()
    {
        using var processes = new ProcessRig();
        await using var rig = new EmbeddedRig();
        Haraka broker = await processes.StartBrokerAsync();
        (IConnection connection, IChannel channel) = await rig.ConnectAsync("phone", factory => factory.Port = processes.Port);
        Mailbox mailbox = await Mailbox.SubscribeAsync(channel, "t");

        broker.Signal("STOP");
        await channel.PublishAsync("t", "meanwhile");
        await Eventually.Until(() => !connection.IsOnline, "the broker was missed");
        broker.Signal("CONT");
        await channel.PublishAsync("t", "afterwards");

        Assert.Equal(["meanwhile", "afterwards"], await mailbox.TakeAsync(2));
    }
}
