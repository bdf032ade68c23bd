using HarakaMQ.Client.Core;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Packets;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.Tests.Security;

/// <summary>Keys over time, and clients that do not keep to the protocol, in the simulator.</summary>
public sealed class KeyLifeTests
{
    [Fact]
    public void A_known_device_still_wakes_to_two_datagrams()
    {
        var world = new World(1, isEncrypted: true);
        Publisher sensor = world.AddPublisher();
        sensor.Publish("t");
        world.Settle();
        sensor.Kill();
        world.RunFor(TimeSpan.FromHours(1));
        long before = sensor.Link.Datagrams;

        sensor.Start();
        sensor.Publish("t");
        world.RunFor(TimeSpan.FromHours(1));

        Assert.True(sensor.IsSettled);
        Assert.Equal(2, sensor.Link.Datagrams - before);
    }

    [Fact]
    public void A_cluster_changes_its_secret_one_broker_at_a_time_while_both_kinds_of_key_work()
    {
        var world = new World(1, brokers: 3, isEncrypted: true);
        Secret next = Secret.Create(world.Random.NextId);
        Publisher early = world.AddPublisher();
        Roll([next, world.Secret]);
        Subscriber subscriber = world.Subscribe("#", it => it.Key = world.Issue(it.Name, [], ["#"], next));
        world.Publish(["t"], count: 500, it => it.Key = world.Issue(it.Name, ["t"], [], next));
        early.Publish("t");
        world.RunUntil(() => early.IsSettled, "the old key was taken");

        Roll([next]);
        world.Settle();
        world.CheckDeliveries();
        early.Publish("t");
        world.RunFor(TimeSpan.FromSeconds(3));
        Assert.Equal((RejectReason.UnknownKey, false), (early.Core.Dialer.RejectReason, early.IsSettled));

        // The new key has the same name, so the device goes on as the same client.
        early.Kill();
        early.Key = world.Issue(early.Name, ["t"], [], next);
        early.Start();
        world.Settle();
        world.CheckDeliveries();
        Assert.Equal(502, subscriber.Received.Count);

        void Roll(Secret[] secrets)
        {
            foreach (BrokerMachine broker in world.Brokers)
            {
                broker.Options = broker.Options with { Keyring = new Keyring(secrets) };
                broker.Restart(TimeSpan.FromSeconds(1));
                world.RunFor(TimeSpan.FromSeconds(6));
                Assert.All(world.Brokers, it => Assert.Equal(2, it.Node.Peers.Up.Count));
            }
        }
    }

    [Fact]
    public void A_forged_refusal_that_outruns_the_answer_is_not_reported()
    {
        var world = new World(1, isEncrypted: true);
        Publisher publisher = world.AddPublisher(it => it.Link.Delay = TimeSpan.FromMilliseconds(200));
        publisher.Mangle = datagram =>
        {
            PacketHeader.TryPeek(datagram, out PacketHeader header);
            byte[] refusal = new byte[21];
            new PacketHeader(PacketKind.Refusal, header.InitialId, (ulong)RejectReason.UnknownKey).WriteAlone(refusal);
            world.Clock.After(TimeSpan.Zero, () => publisher.Receive(world.Broker.Address, refusal));
            return datagram;
        };

        publisher.Publish("t");
        world.Settle();

        Assert.Equal(ClientEventKind.Online, Assert.Single(publisher.Events).Kind);
    }

    [Fact]
    public void Nothing_of_a_revoked_device_is_published_later_and_nothing_waits_for_it()
    {
        var world = new World(1, isEncrypted: true);
        Subscriber mourner = world.Subscribe("#");
        Subscriber stolen = world.Subscribe("#");
        stolen.Run(() =>
        {
            string own = $"{stolen.Key.Name}/later";
            stolen.Core.SetWill(new Envelope("will"), [1]);
            stolen.Core.Declare(new DeclareQueue(own, new(true, false, false) { MessageTtlMs = 60_000, DeadLetterExchange = "amq.topic" }));
            stolen.Core.Commands.Publish(new Envelope(own, Exchange: ""), "delayed"u8);
        });
        world.RunFor(TimeSpan.FromSeconds(1));

        world.Broker.Run(() => world.Broker.Journal.Append(
            world.Broker.Now, new LogRecord { Kind = RecordKind.Revoke, Client = stolen.Key.Name }));
        world.RunFor(TimeSpan.FromMinutes(5));

        Assert.Equal(ClientEventKind.Revoked, stolen.Events[^1].Kind);
        Assert.Equal(mourner.ScopedId, Assert.Single(world.Broker.State.Queues.Values).Owner.Name);
        Assert.Empty(mourner.Received);
    }

    [Fact]
    public void Acks_for_a_queue_that_a_client_never_read_remove_nothing()
    {
        var world = new World(1, isEncrypted: true);
        var worker = new Device(world, "worker");
        worker.Start();
        worker.Run(() =>
        {
            worker.Core.Declare(new DeclareQueue("jobs", new QueueSettings(true, false, false)));
            worker.Core.Consumers.Open(new Consume(0, "jobs", 5, 5000, false));
            worker.Core.Commands.Publish(new Envelope("jobs", Exchange: ""), "job"u8);
        });
        Publisher thief = world.AddPublisher(it => it.Key = world.Issue("thief", [], []));
        world.RunFor(TimeSpan.FromSeconds(1));
        var jobs = world.Broker.State.FindQueue("jobs");

        foreach (Disposition disposition in Enum.GetValues<Disposition>())
            thief.Run(() => thief.Core.Commands.Settle(new Receipt(jobs.Id, jobs.NextOffset - 1, 1, 3), disposition, batchSize: 1));
        world.RunUntil(() => thief.IsSettled, "the acks were confirmed");

        Assert.Equal((1, 1), (jobs.Unacked, jobs.Deliveries.Unsettled.Single().DeliveryCount));
    }

    [Fact]
    public void A_device_cannot_pass_as_a_broker()
    {
        var world = new World(1, brokers: 3, isEncrypted: true);
        var intruder = new Device(world, "intruder");
        intruder.Start();
        intruder.Run(() =>
        {
            intruder.Core.Dialer.TryOpen(intruder.Now, wanted: true);
            intruder.Core.Dialer.Session.Sender(Lane.Urgent).Write(new BrokerGreeting().Write(new PackBuffer()));
        });

        world.RunFor(TimeSpan.FromSeconds(1));

        Assert.DoesNotContain(intruder.Broker.Listener.Sessions, session => session.Caller.Name == "intruder");
        Assert.Equal(1, intruder.Broker.Listener.Traffic.Dropped);
    }

    [Fact]
    public void One_key_cannot_use_up_what_the_broker_has_for_all()
    {
        var world = new World(1, isEncrypted: true);
        Device[] devices = [new Device(world, "first"), new Device(world, "second"), new Device(world, "other")];
        devices[1].Key = devices[0].Key;
        Array.ForEach(devices, device => device.Start());
        foreach (Device device in devices)
        {
            device.Run(() =>
            {
                for (int number = 0; number < 3000; number++)
                    device.Core.Declare(new DeclareExchange($"{device.Name}-{number}", ExchangeKind.Fanout, true, false, false));
            });
            world.Settle();
            world.Broker.Run(world.Broker.Core.Shutdown);
            world.Broker.Kill();
            world.Broker.Start();
        }

        Assert.Equal(
            [0, 6000 - 4096, 0], devices.Select(device => device.Results.Count(it => it.Result.Reply.Code == ReplyCode.ResourceError)));
    }
}
