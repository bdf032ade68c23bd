using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Storage;

namespace HarakaMQ.Tests.Broker;

public sealed class BadInputTests
{
    private static readonly PeerAddress Stranger = new(99, 99, IsV6: false);

    [Fact]
    public void Garbage_is_counted_and_draws_no_answer()
    {
        var world = new World(1);
        for (int length = 0; length < 2000; length++)
        {
            byte[] garbage = new byte[length];
            world.Random.NextBytes(garbage);
            world.Broker.Receive(Stranger, garbage);
        }

        var listener = world.Broker.Listener;
        Assert.Equal((2000, 0, 0), (listener.Traffic.Dropped, listener.Traffic.Sent, listener.SessionCount));
    }

    [Fact]
    public void Mangled_datagrams_with_good_checksums_harm_neither_the_broker_nor_other_clients()
    {
        for (int seed = 0; seed < 20; seed++)
        {
            var world = new World(seed);
            Subscriber subscriber = world.Subscribe("good");
            Publisher publisher = world.Publish(["good"], count: 100);
            var vandal = new Device(world, "vandal") { Mangle = datagram => Mangle(datagram, world.Random) };
            for (int run = 0; run < 50; run++)
            {
                vandal.Start();
                vandal.Run(() =>
                {
                    vandal.Core.Consumers.OpenSubscription("bad.#");
                    vandal.Core.Commands.Publish(new Envelope("bad.topic", Retain: true, ExpiresAfterMs: 5), "body"u8);
                    vandal.Core.SetWill(new Envelope("bad.will"), [1]);
                    vandal.Core.Declare(new DeclareQueue("q", new(true, false, false)
                    {
                        DeadLetterExchange = "",
                        MaxLength = 1,
                        MessageTtlMs = 9,
                    }));
                    vandal.Core.Declare(new Bind("q", "amq.topic", "bad.#"));
                    vandal.Core.Consumers.Open(new Get(0, "q"));
                    vandal.Core.Consumers.Open(new Consume(0, "q", 5, 5000, false));
                });
                world.RunFor(TimeSpan.FromSeconds(2));
                vandal.Kill();
                vandal.Disk.Wipe();
            }

            world.Broker.Kill();
            world.Broker.Start();
            world.RunUntil(() => subscriber.Received.Count == 100, "the good client was served");
            Assert.Equal(publisher.Sent, subscriber.Received);
        }
    }

    [Theory]
    [MemberData(nameof(Promises.ExactlyOnceTests.FewSeeds), MemberType = typeof(Promises.ExactlyOnceTests))]
    public void A_refusal_is_reported_once_before_its_confirm_and_holds_nothing_up(int seed)
    {
        var world = new World(seed, Faults.Network);
        Subscriber subscriber = world.Subscribe("#");
        Publisher publisher = world.AddPublisher();
        world.RunFor(TimeSpan.Zero);

        // As a newer client would save it.
        publisher.Run(() => publisher.Core.Outbox.Publishes.Save([0x91, 0x63], "body"u8));
        publisher.Publish("after");
        world.RunUntil(() => world.Broker.State.FindClient(publisher.Name)?.Results.Count > 0, "the command was refused");
        world.Broker.Kill(cutPower: true);
        world.Broker.Start();
        world.RunUntil(() => publisher.Core.Outbox.Publishes.Confirmed > 0, "its number was confirmed");

        Assert.Contains("does not know the command", Assert.Single(publisher.Results).Result.Reply.Text);
        publisher.Publish("later");
        world.HealAndSettle();
        Assert.Equal(publisher.Sent, subscriber.Received);
        Assert.Single(publisher.Results);
        Assert.Empty(world.Broker.State.FindClient(publisher.Name).Results);
    }

    [Fact]
    public void A_client_cannot_have_subscriptions_without_end()
    {
        var world = new World(1);
        var device = new Device(world, "greedy");
        device.Start();

        device.Run(() =>
        {
            for (int filter = 0; filter <= Limits.MaxSubscriptionsPerClient; filter++)
                device.Core.Consumers.Cancel(device.Core.Consumers.OpenSubscription($"topic.{filter}"), releases: true);
        });
        world.Settle();

        Assert.Equal(Limits.MaxSubscriptionsPerClient, world.Broker.State.Queues.Count);
        Assert.Contains("4096 subscriptions", Assert.Single(device.Results).Result.Reply.Text);
    }

    [Fact]
    public void A_message_over_the_limit_is_refused_by_the_broker_too()
    {
        var world = new World(1);
        Subscriber subscriber = world.Subscribe("#");
        Publisher publisher = world.AddPublisher();

        publisher.Run(
            () => publisher.Core.Outbox.Publishes.Save(new Envelope("a").Write(new PackBuffer()), new byte[Limits.MaxMessageBytes + 100]));
        publisher.Publish("a");
        world.Settle();

        Assert.Contains("16 MiB", Assert.Single(publisher.Results).Result.Reply.Text);
        Assert.Equal(publisher.Sent, subscriber.Received);
    }

    private static byte[] Mangle(byte[] datagram, SeededRandom random)
    {
        for (int changes = random.Next(3); changes > 0; changes--)
            datagram[random.Next(datagram.Length)] = (byte)random.Pick(0, 1, 0x7F, 0x80, 0xDD, 0xFF, random.Next(256));
        Crc32C.Seal(datagram);
        return datagram;
    }
}
