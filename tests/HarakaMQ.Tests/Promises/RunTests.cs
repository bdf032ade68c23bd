using HarakaMQ.Client.Core;
using HarakaMQ.Client.Events;
using HarakaMQ.Engine.Log.Checkpoints;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Tests.Promises;

/// <summary>Clients that start again and again, are copied, or are forgotten.</summary>
public sealed class RunTests
{
    private readonly World _world = new(1, configure: options => options with { ClientValidity = TimeSpan.FromHours(1) });

    [Fact]
    public void Runs_that_never_met_the_broker_drain_in_order()
    {
        Subscriber subscriber = _world.Subscribe("#");
        Publisher publisher = _world.AddPublisher(device => device.Link.IsDown = true);
        PublishInRuns(publisher, 50);

        publisher.Link.IsDown = false;
        _world.Settle();

        Assert.Equal(publisher.Sent, subscriber.Received);
    }

    [Fact]
    public void A_device_that_starts_a_run_every_minute_does_not_grow_the_broker()
    {
        Publisher publisher = _world.AddPublisher();
        PublishInRuns(publisher, 20);
        int bytes = Snapshot.Take(_world.Broker.State, _world.Broker.Journal.Needs()).Sections["clients"].Length;

        PublishInRuns(publisher, 200);

        Assert.InRange(Snapshot.Take(_world.Broker.State, _world.Broker.Journal.Needs()).Sections["clients"].Length, 0, bytes + 4);
        Assert.InRange(_world.Broker.Listener.SessionCount, 0, 1);
    }

    [Fact]
    public void Replaying_every_datagram_of_long_forgotten_runs_changes_nothing()
    {
        Subscriber subscriber = _world.Subscribe("#");
        List<byte[]> captured = [];
        Publisher publisher = _world.AddPublisher(device => device.Mangle = datagram =>
        {
            captured.Add(datagram);
            return datagram;
        });
        PublishInRuns(publisher, 30);
        _world.Broker.Kill();
        _world.Broker.Start();
        _world.RunFor(TimeSpan.FromSeconds(5));
        long end = _world.Broker.Journal.Log.End;

        captured.ToList().ForEach(datagram => _world.Broker.Receive(new(99, 99, IsV6: false), datagram));
        _world.RunFor(TimeSpan.FromSeconds(5));

        Assert.Equal(end, _world.Broker.Journal.Log.End);
        PublishInRuns(publisher, 1);
        Assert.Equal(publisher.Sent, subscriber.Received);
    }

    [Fact]
    public void A_folder_restored_from_a_backup_loses_no_new_message()
    {
        Subscriber subscriber = _world.Subscribe("#");
        Publisher publisher = _world.AddPublisher();
        PublishInRuns(publisher, 2);
        var backup = new Disk(_world.Random);
        publisher.Disk.CopyTo(backup);
        PublishInRuns(publisher, 3);

        publisher.Kill();
        backup.CopyTo(publisher.Disk);
        publisher.Start();
        PublishInRuns(publisher, 3);

        Assert.Equal(publisher.Sent, subscriber.Received);
    }

    [Fact]
    public void Of_two_live_clients_with_one_id_the_older_is_told_and_stops()
    {
        Subscriber older = _world.Subscribe("#", device => device.ClientId = "twin");
        Subscriber newer = _world.Subscribe("#", device => device.ClientId = "twin");
        Publisher publisher = _world.Publish(["a"], count: 10);
        _world.Settle();
        _world.RunFor(TimeSpan.FromSeconds(1));
        long datagrams = older.Link.Datagrams;
        _world.RunFor(TimeSpan.FromMinutes(5));

        Assert.Single(older.Events, happened => happened.Kind == ClientEventKind.Superseded);
        Assert.Equal(datagrams, older.Link.Datagrams);
        Assert.Equal(publisher.Sent, newer.Received);
    }

    [Fact]
    public void A_client_that_was_silent_past_its_validity_is_told_and_sends_its_outbox_again()
    {
        Subscriber reader = _world.Subscribe("#");
        Subscriber sleeper = _world.Subscribe("#");
        Publisher publisher = _world.AddPublisher();
        publisher.Publish("a");
        _world.Settle();
        publisher.Link.IsDown = sleeper.Link.IsDown = true;
        publisher.Publish("b");
        _world.RunFor(TimeSpan.FromMinutes(65));
        Assert.Equal([reader.Name], _world.Broker.State.Clients.Keys);

        sleeper.Link.IsDown = false;
        _world.RunUntil(() => _world.Broker.State.Queues.Count == 2, "the subscription was restored");
        publisher.Link.IsDown = false;
        _world.Settle();

        Assert.All<Device>([publisher, sleeper], device => Assert.Single(device.Events, IsReset));
        Assert.All([reader, sleeper], subscriber => Assert.Equal(publisher.Sent, subscriber.Received));
    }

    [Fact]
    public void The_brokers_downtime_expires_nobody()
    {
        Subscriber subscriber = _world.Subscribe("#");
        subscriber.Kill();
        _world.Broker.Kill();
        _world.RunFor(TimeSpan.FromDays(100));

        _world.Broker.Start();
        _world.RunFor(TimeSpan.FromMinutes(30));

        Assert.Single(_world.Broker.State.Queues);
    }

    [Fact]
    public void Clients_carry_on_with_a_broker_that_lost_its_folder()
    {
        Subscriber subscriber = _world.Subscribe("#");
        Publisher publisher = _world.AddPublisher();
        publisher.Publish("a", count: 5);
        _world.Settle();

        _world.Broker.Kill();
        _world.Broker.Disk.Wipe();
        _world.Broker.Start();
        _world.RunUntil(() => _world.Broker.State.Queues.Count == 1, "the subscription was restored");
        publisher.Publish("a", count: 5);
        _world.Settle();

        Assert.Equal(publisher.Sent, subscriber.Received);
        Assert.All<Device>([publisher, subscriber], device => Assert.Single(device.Events, IsReset));
    }

    [Theory]
    [InlineData(true)]
    [InlineData(false)]
    public void A_broker_restored_from_a_backup_loses_no_new_message_to_old_acks(bool subscriberRestarts)
    {
        Subscriber subscriber = _world.Subscribe("#", device => device.IsStuck = true);
        Publisher publisher = _world.AddPublisher();
        var backup = new Disk(_world.Random);
        _world.Broker.Disk.CopyTo(backup);
        publisher.Publish("old", count: 5);
        _world.RunFor(TimeSpan.FromSeconds(1));

        // The acks of the old messages are still in the subscriber's outbox when the new ones are queued.
        _world.Broker.Kill();
        subscriber.Link.IsDown = true;
        subscriber.Run(() => subscriber.IsStuck = false);
        backup.CopyTo(_world.Broker.Disk);
        _world.Broker.Start();
        publisher.Publish("new", count: 7);
        _world.RunUntil(() => publisher.IsSettled, "the new messages were confirmed");
        if (subscriberRestarts)
        {
            subscriber.Kill();
            subscriber.Start();
        }

        subscriber.Link.IsDown = false;
        _world.Settle();

        Assert.Equal(publisher.Sent, subscriber.Received);
    }

    [Fact]
    public void A_client_that_closes_for_good_is_forgotten_soon()
    {
        Publisher publisher = _world.AddPublisher(device => device.ClientId = null);
        publisher.Publish("a");
        publisher.Run(() => publisher.Core.Close(forGood: true));
        _world.Settle();
        Assert.Single(_world.Broker.State.Clients);

        _world.RunFor(TimeSpan.FromMinutes(2));

        Assert.Empty(_world.Broker.State.Clients);
    }

    private static bool IsReset(ClientEvent happened) => happened is { Kind: ClientEventKind.Warning, Warning: WarningKind.StateReset };

    private void PublishInRuns(Publisher publisher, int runs)
    {
        for (int run = 0; run < runs; run++)
        {
            publisher.Publish("a");
            _world.RunFor(TimeSpan.FromMinutes(1));
            publisher.Kill();
            publisher.Start();
        }
    }
}
