using HarakaMQ.Client.Core;
using HarakaMQ.Client.Events;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Tests.Promises;

/// <summary>Expiry, retained values and the restoring of queues, where they depend on time and on the network.</summary>
public sealed class DeviceFeatureTests
{
    private readonly World _world = new(1, configure: options => options with { MaxSegmentBytes = 8192 });

    [Theory]
    [InlineData(3, true)]
    [InlineData(15, false)] // Its session is still resending.
    [InlineData(50, false)] // Its session has gone.
    [InlineData(600, false)] // Its lease has lapsed.
    public void A_command_reaches_a_device_that_wakes_only_while_it_is_fresh(int sleepSeconds, bool arrives)
    {
        Subscriber device = _world.Subscribe("#");
        Publisher publisher = _world.AddPublisher(
            it => it.Envelop = topic => new Envelope(topic, ExpiresAfterMs: topic == "command" ? 10_000 : null));
        device.Link.IsDown = true;
        publisher.Publish("command");
        publisher.Publish("lasting");
        _world.RunFor(TimeSpan.FromSeconds(sleepSeconds));

        device.Link.IsDown = false;
        _world.Settle();

        Assert.Equal(publisher.Sent.Skip(arrives ? 0 : 1), device.Received);
    }

    [Fact]
    public void A_command_expires_while_it_waits_behind_a_slow_handler()
    {
        Subscriber device = _world.Subscribe("#", it => it.IsStuck = true);
        _world.AddPublisher(it => it.Envelop = topic => new Envelope(topic, ExpiresAfterMs: 1000)).Publish("command");
        _world.RunFor(TimeSpan.FromSeconds(2));

        device.Run(() => device.IsStuck = false);
        _world.Settle();

        Assert.Empty(device.Received);
    }

    [Fact]
    public void The_brokers_downtime_expires_no_message()
    {
        Subscriber device = _world.Subscribe("#");
        device.Kill();
        Publisher publisher = _world.AddPublisher(it => it.Envelop = topic => new Envelope(topic, ExpiresAfterMs: 10_000));
        publisher.Publish("command");
        _world.RunUntil(() => publisher.IsSettled, "it was confirmed");
        _world.Broker.Kill();
        _world.RunFor(TimeSpan.FromDays(1));

        _world.Broker.Start();
        device.Start();
        _world.Settle();

        Assert.Equal(publisher.Sent, device.Received);
    }

    [Fact]
    public void Retained_values_outlive_checkpoints_freed_segments_and_a_power_cut()
    {
        Publisher publisher = _world.AddPublisher(it => it.Envelop = topic => new Envelope(topic, Retain: topic != "noise"));
        publisher.Publish("state.a", count: 3);
        publisher.Publish("state.b");
        publisher.Publish("noise", bodyBytes: 1000, count: 500);
        _world.RunFor(TimeSpan.FromSeconds(10));
        _world.Broker.Kill(cutPower: true);
        _world.Broker.Start();

        Subscriber late = _world.Subscribe("state.*");
        _world.Settle();

        Assert.Equal(publisher.Sent[2..4], late.Received);
        Assert.InRange(_world.Broker.Journal.Log.SegmentNumbers.Count(), 1, 3);
    }

    [Fact]
    public void A_device_that_slept_past_its_lease_restores_its_exclusive_queue_binding_consumer_and_will()
    {
        var device = new Device(_world, "sleeper");
        device.Start();
        PrefetchBuffer inbox = null;
        device.Run(() =>
        {
            Declaration[] declarations = [new DeclareQueue("mine", new(false, true, true)), new Bind("mine", "amq.topic", "#")];
            foreach (Declaration declaration in declarations)
            {
                device.Core.Declare(declaration);
                device.Core.Record(declaration);
            }

            device.Core.SetWill(new Envelope("gone"), []);
            inbox = device.Core.Consumers.Open(new Consume(0, "mine", 10, 10_000, Exclusive: false));
        });
        _world.Settle();
        device.Link.IsDown = true;
        _world.RunFor(TimeSpan.FromMinutes(5));
        Assert.Empty(_world.Broker.State.Queues);

        device.Link.IsDown = false;
        _world.RunFor(TimeSpan.FromSeconds(10));
        _world.AddPublisher().Publish("news");
        _world.RunFor(TimeSpan.FromSeconds(1));

        Assert.True(device.Core.Consumers.TryTake(inbox, default, out Delivered delivered));
        Assert.Equal("news", delivered.Metadata.RoutingKey);
        Assert.NotNull(_world.Broker.State.FindClient(device.Name).Will);
        Assert.Single(device.Events, happened => happened.Warning == WarningKind.WillPublished);
        Assert.Equal(2, device.Events.Count(happened => happened.Kind == ClientEventKind.Online));
    }

    [Fact]
    public void A_nack_from_a_consumer_that_was_taken_as_away_leaves_the_next_holder_alone()
    {
        Device[] workers = [new(_world, "first"), new(_world, "second")];
        PrefetchBuffer Consume(Device worker)
        {
            worker.Start();
            worker.Core.Declare(new DeclareQueue("jobs", new(true, false, false)));
            PrefetchBuffer inbox = worker.Core.Consumers.Open(new Consume(0, "jobs", 1, 10_000, Exclusive: false));
            worker.Run(() => { });
            _world.RunFor(TimeSpan.FromSeconds(1));
            return inbox;
        }

        PrefetchBuffer first = Consume(workers[0]);
        _world.AddPublisher(it => it.Envelop = queue => new Envelope(queue, Exchange: "")).Publish("jobs");
        Consume(workers[1]);
        Assert.True(workers[0].Core.Consumers.TryTake(first, default, out Delivered job));
        workers[0].Link.IsDown = true;
        _world.RunFor(TimeSpan.FromMinutes(2));

        workers[0].Run(() => workers[0].Core.Consumers.Settle(first, job.Receipt, Disposition.Reject));
        workers[0].Link.IsDown = false;
        _world.RunFor(TimeSpan.FromSeconds(10));

        Assert.Equal("second", Assert.Single(_world.Broker.State.FindQueue("jobs").Deliveries.Unsettled).Holder.Client.Name);
    }

    [Fact]
    public void A_later_run_declares_what_an_earlier_one_saved_but_does_not_repeat_its_purge_or_get()
    {
        Publisher device = _world.AddPublisher(it => it.Envelop = queue => new Envelope(queue, Exchange: ""));
        device.Run(() => device.Core.Declare(new DeclareQueue("kept", new(true, false, false))));
        device.Publish("kept");
        _world.RunUntil(() => device.IsSettled, "it was confirmed");
        device.Link.IsDown = true;
        device.Run(() =>
        {
            device.Core.Declare(new PurgeQueue("kept"));
            device.Core.Consumers.Open(new Get(0, "kept"));
            device.Core.Commands.DeclareAmongPublishes(new DeclareQueue("made", new(true, false, false)));
        });
        device.Publish("made");

        device.Kill();
        device.Link.IsDown = false;
        device.Start();
        _world.RunUntil(() => device.IsSettled, "the earlier run had drained");

        Assert.All(["kept", "made"], queue => Assert.Equal(1, _world.Broker.State.FindQueue(queue).Ready));
    }
}
