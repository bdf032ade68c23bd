using HarakaMQ.Primitives;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Tests.Promises;

/// <summary>The Dynamic Router: a client that is given one address finds its way among all the members.</summary>
public sealed class RouterTests
{
    private readonly World _world = new(1, brokers: 3);

    [Fact]
    public void A_device_remembers_the_members_and_the_one_that_served_it_and_wakes_to_two_datagrams()
    {
        BrokerMachine given = _world.Brokers[0];
        Subscriber subscriber = _world.Subscribe("#", it => it.Given = [_world.Brokers[1].Host]);
        Publisher sensor = _world.AddPublisher(it => it.Given = [given.Host]);
        WakeAndSend(sensor);

        given.Kill();
        WakeAndSend(sensor);

        Assert.Equal(2, WakeAndSend(sensor));
        Assert.Equal(sensor.Sent, subscriber.Received);
    }

    [Fact]
    public void Survivors_call_a_dead_members_consumers_long_before_their_keep_alive_would()
    {
        BrokerMachine master = _world.Broker;
        Subscriber subscriber = _world.Subscribe("#", it => (it.Given, it.KeepAlive) = ([master.Host], TimeSpan.FromMinutes(10)));
        Publisher publisher = _world.AddPublisher(it => it.Given = [master.Host]);
        publisher.Publish("t");
        _world.Settle();
        _world.RunFor(TimeSpan.FromSeconds(1));

        master.Kill();
        publisher.Publish("t");
        _world.RunFor(TimeSpan.FromSeconds(1.5));

        Assert.Equal(publisher.Sent, subscriber.Received);
    }

    [Fact]
    public void A_member_that_stops_cleanly_has_moved_its_clients_first()
    {
        BrokerMachine master = _world.Broker;
        Subscriber subscriber = _world.Subscribe("#", it => it.Given = [master.Host]);

        master.Restart(downtime: TimeSpan.FromMinutes(1));
        _world.RunUntil(() => !master.IsRunning, "it had stopped");

        Assert.NotEqual(master, _world.Broker);
        Assert.True(_world.Broker.Quorum.IsMaster);
        Assert.Equal(subscriber.Broker.Journal.Self, _world.Broker.State.FindClient(subscriber.Name).Host);
        Assert.NotEqual(master, subscriber.Broker);
    }

    [Fact]
    public void Clients_that_were_all_given_one_address_spread_and_then_stay()
    {
        Subscriber[] subscribers =
            [.. Enumerable.Range(0, 30).Select(_ => _world.Subscribe("#", it => it.Given = [_world.Brokers[0].Host]))];
        _world.Publish(["t"], count: 100);

        _world.RunFor(TimeSpan.FromSeconds(30));
        BrokerMachine[] homes = [.. subscribers.Select(subscriber => subscriber.Broker)];
        _world.RunFor(TimeSpan.FromMinutes(1));

        Assert.All(_world.Brokers, broker => Assert.InRange(homes.Count(home => home == broker), 8, 12));
        Assert.Equal(homes, subscribers.Select(subscriber => subscriber.Broker));
        _world.Settle();
        _world.CheckDeliveries();
    }

    [Fact]
    public void Clients_and_members_follow_names_to_new_addresses()
    {
        Subscriber subscriber = _world.Subscribe("#");
        Publisher publisher = _world.AddPublisher();
        publisher.Publish("t");
        _world.Settle();

        foreach (BrokerMachine broker in _world.Brokers)
        {
            broker.Kill();
            broker.Address = new PeerAddress(broker.Address.Ip + 0x100, broker.Address.Port, IsV6: false);
            broker.Start();
        }

        publisher.Publish("t");
        _world.Settle();

        Assert.Equal(publisher.Sent, subscriber.Received);
    }

    private long WakeAndSend(Publisher sensor)
    {
        sensor.Kill();
        _world.RunFor(TimeSpan.FromMinutes(2));
        long before = sensor.Link.Datagrams;
        sensor.Start();
        sensor.Publish("t");
        _world.RunFor(TimeSpan.FromSeconds(10));
        Assert.True(sensor.IsSettled);
        return sensor.Link.Datagrams - before;
    }
}
