using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.UdpTransport;

namespace HarakaMQ.Tests.Promises;

/// <summary>A phone loses its network, is suspended or finds its broker elsewhere. It idles meanwhile, and is back at once.</summary>
public sealed class OutageTests
{
    private static readonly TimeSpan Soon = TimeSpan.FromSeconds(2);

    public static TheoryData<string, bool, int> Returns =>
        [.. from cause in new[] { "resume", "network change", "publish" }
            from isEncrypted in new[] { false, true }
            from seconds in new[] { 20, 600 }
            select (cause, isEncrypted, seconds)];

    [Theory, MemberData(nameof(Returns))]
    public void After_an_outage_sending_resumes_within_two_seconds_even_to_a_new_address(string cause, bool isEncrypted, int seconds)
    {
        var world = new World(1, isEncrypted: isEncrypted);
        Publisher phone = world.AddPublisher();
        phone.Publish("t");
        world.Settle();
        phone.Link.IsDown = true;
        phone.Publish("t");
        long before = phone.Link.Datagrams;
        world.RunFor(TimeSpan.FromSeconds(seconds));
        Assert.InRange(phone.Link.Datagrams - before, 1, 60 + (seconds / 4));

        world.Broker.Address = new PeerAddress(0x0A000063, world.Broker.Address.Port, IsV6: false);
        phone.Link.IsDown = false;
        if (cause == "publish")
            phone.Publish("t");
        else if (cause == "resume")
            phone.Run(() => phone.Core.Resume(phone.Now));
        else
            phone.Run(() => phone.Core.HandleNetworkChange(phone.Now));
        world.RunFor(Soon);

        Assert.True(phone.IsSettled);
    }

    [Fact]
    public void A_suspended_client_saves_and_sends_nothing_and_gets_what_it_missed_on_resuming()
    {
        var world = new World(1);
        Subscriber phone = world.Subscribe("#");
        Publisher publisher = world.AddPublisher();
        phone.Run(() => phone.Core.Suspend(phone.Now));
        publisher.Run(() => publisher.Core.Suspend(publisher.Now));
        long before = phone.Link.Up.Datagrams;

        publisher.Publish("t", count: 10);
        world.RunFor(TimeSpan.FromMinutes(10));
        Assert.Equal(0, publisher.Link.Datagrams);
        publisher.Run(() => publisher.Core.Resume(publisher.Now));
        world.RunFor(TimeSpan.FromMinutes(10));
        Assert.Equal(before, phone.Link.Up.Datagrams);
        phone.Run(() => phone.Core.Resume(phone.Now));
        world.RunFor(Soon);

        Assert.Equal(publisher.Sent, phone.Received);
    }

    [Fact]
    public void A_subscriber_that_changes_network_is_found_there_without_waiting_for_its_keep_alive()
    {
        var world = new World(1);
        Subscriber phone = world.Subscribe("#", it => it.KeepAlive = TimeSpan.FromMinutes(10));
        Publisher publisher = world.AddPublisher();
        phone.Address = world.NextAddress();
        publisher.Publish("t");
        world.RunFor(TimeSpan.FromSeconds(30));

        phone.Run(() => phone.Core.HandleNetworkChange(phone.Now));
        world.RunFor(Soon);

        Assert.Equal(publisher.Sent, phone.Received);
    }
}
