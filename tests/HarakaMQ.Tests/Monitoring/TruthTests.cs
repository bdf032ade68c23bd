using System.Text.Json;
using HarakaMQ.Broker.Management;
using HarakaMQ.Client.Core;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.Tests.Monitoring;

/// <summary>What a broker logs, counts and shows, in the simulator.</summary>
public sealed class TruthTests
{
    [Theory]
    [InlineData(1)]
    [InlineData(3)]
    public void Idle_uptime_counts_towards_expiry_across_a_clean_stop(int brokers)
    {
        var world = new World(1, brokers: brokers);
        world.Subscribe("t", it => it.KeepAlive = TimeSpan.FromSeconds(1)).Kill();
        world.RunFor(TimeSpan.FromSeconds(5));
        world.AddPublisher(it => it.Envelop = topic => new Envelope(topic, ExpiresAfterMs: 30_000)).Publish("t");
        world.RunFor(TimeSpan.FromSeconds(25));

        foreach (BrokerMachine broker in world.Brokers)
        {
            broker.Restart(TimeSpan.FromMinutes(1));
            world.RunUntil(() => !broker.IsRunning, "it had stopped");
        }

        world.RunUntil(() => world.AreBrokersSettled, "they were back");
        Assert.Equal(1, world.Broker.State.Queues.Values.Single().Ready);
        world.RunFor(TimeSpan.FromSeconds(6));
        Assert.Equal(0, world.Broker.State.Queues.Values.Single().Ready);
    }

    [Theory]
    [InlineData(20, 65)]
    [InlineData(120, 200)]
    [InlineData(120, 400)]
    public void A_killed_subscriber_was_last_seen_when_it_was_last_heard(int keepAliveSeconds, int silentSeconds)
    {
        var world = new World(1);
        Subscriber subscriber = world.Subscribe("t", it => it.KeepAlive = TimeSpan.FromSeconds(keepAliveSeconds));
        world.RunFor(TimeSpan.FromSeconds((10 * keepAliveSeconds) + 1));
        subscriber.Kill();
        TimeSpan silence = world.Broker.Now - world.Broker.SessionOf(subscriber.ScopedId).LastHeard;

        world.RunFor(TimeSpan.FromSeconds(silentSeconds));

        Assert.Equal(silence.TotalSeconds + silentSeconds, ListClients(world).Single().SeenSeconds, tolerance: 1.5);
    }

    [Theory]
    [InlineData(true)]
    [InlineData(false)]
    public void A_device_that_is_away_shows_its_last_address(bool restarts)
    {
        var world = new World(1);
        Publisher sensor = world.AddPublisher();
        for (int wakes = 0; wakes < 3; wakes++)
        {
            if (restarts)
                sensor.Kill();
            sensor.Address = world.NextAddress();
            sensor.Start();
            sensor.Publish("t");
            world.RunFor(TimeSpan.FromMinutes(2));
        }

        Assert.Equal(("away", sensor.Address.ToString()), ListClients(world).Select(it => (it.State, it.Address)).Single());
    }

    [Fact]
    public void Each_refusal_rejection_drop_and_deletion_is_counted_and_logged_with_its_name_escaped()
    {
        var world = new World(1, isEncrypted: true);
        world.Subscribe("kept", it => it.IsStuck = true);
        Publisher truck = world.AddPublisher(it => (it.ClientId, it.Key) = ("a\u202eb", world.Issue("truck", ["kept", "stray"], [])));
        Publisher stranger = world.AddPublisher(it => it.Key = world.Issue("stranger", [], [], Secret.Create(world.Random.NextId)));
        Publisher owner = world.AddPublisher();

        truck.Publish("forbidden", count: 3);
        truck.Publish("kept", count: 5);
        truck.Publish("stray", count: 7);
        stranger.Publish("t");
        owner.Run(() =>
        {
            owner.Core.Declare(new DeclareQueue("short", new QueueSettings(true, false, false) { MaxLength = 1 }));
            Array.ForEach([1, 2, 3], _ => owner.Core.Commands.Publish(new Envelope("short", Exchange: ""), "job"u8));
        });
        world.RunFor(TimeSpan.FromSeconds(2));
        world.Ask(new QueueChange("subscriber-0/subscriber-0:kept", Id: 0, IsDelete: true));
        world.RunFor(TimeSpan.FromSeconds(2));

        IncidentTotals totals = OverviewReport.Take(world.Broker.Core.View, world.Broker.Now, new MessageSampler()).Incidents;
        Assert.Equal((3, 2, 5), (totals.Refused, totals.Dropped, totals.Deleted));
        Assert.InRange(totals.KeysRejected, 1, 100);
        string log = string.Join('\n', world.Broker.Events.Lines.Select(line => line.Text));
        Assert.Contains(@"Refused 3 command(s) of the client 'truck/a\u202eb': ACCESS_REFUSED", log);
        Assert.Contains($"'{stranger.Address}': its access key is not from this broker's secret.", log);
        Assert.Contains("Dropped 2 message(s) of the queue 'short': it was over its length limit.", log);
        Assert.Contains("Deleted 5 message(s) of the queue 'subscriber-0/subscriber-0:kept': an operator deleted it.", log);
        Assert.Contains("No queue took 7 message(s) to 'stray'.", log);
    }

    [Fact]
    public void A_client_that_is_held_back_is_counted_once_and_named()
    {
        var world = new World(1, configure: options => options with { MaxDiskBytes = 1024 * 1024 });
        world.Subscribe("t").Kill();

        world.AddPublisher().Publish("t", bodyBytes: 10_000, count: 200);
        world.RunFor(TimeSpan.FromSeconds(30));

        Assert.Equal(1, world.Broker.Engine.View.Incidents.TotalOf(IncidentKind.Blocked));
        Assert.Contains("'publisher-0' waits", world.Broker.Events.Lines.Single(line => line.Name == "LogClientBlocked").Text);
    }

    [Fact]
    public void A_flood_is_counted_whole_and_logged_in_few_lines_that_add_up()
    {
        var world = new World(1);
        Publisher publisher = world.AddPublisher();
        for (int second = 0; second < 300; second++)
        {
            publisher.PublishInTurn([.. Enumerable.Range(0, 50).Select(topic => $"t.{second}.{topic}")], count: 50);
            world.RunFor(TimeSpan.FromSeconds(1));
        }

        world.RunFor(TimeSpan.FromMinutes(1));

        string[] lines = [.. world.Broker.Events.Lines.Where(line => line.Name != "LogVersionRaised").Select(line => line.Text)];
        Assert.InRange(lines.Length, 20, 50);
        Assert.Equal(15_000, lines.Sum(line => line.Split(' ').Sum(word => int.TryParse(word, out int count) ? count : 0)));
    }

    [Fact]
    public void A_retained_value_has_not_reached_nobody()
    {
        var world = new World(1);
        world.AddPublisher(it => it.Envelop = topic => new Envelope(topic, Retain: true)).Publish("door");
        world.Settle();

        Overview overview = OverviewReport.Take(world.Broker.Core.View, world.Broker.Now, new MessageSampler());

        Assert.Equal((1, 0, 0), (overview.Retained, overview.Messages.Unrouted, overview.Unrouted.Length));
    }

    [Theory]
    [InlineData(1)]
    [InlineData(3)]
    public void Forgetting_a_client_counts_its_messages_and_it_is_told_when_it_is_still_there(int brokers)
    {
        var world = new World(1, brokers: brokers);
        Subscriber stuck = world.Subscribe("t", it => it.IsStuck = true);
        Publisher publisher = world.AddPublisher();
        publisher.Publish("t", count: 9);
        world.RunUntil(() => publisher.IsSettled, "they were confirmed");

        AdminReply reply = world.Ask(new AdminCommand(AdminVerb.ForgetClient, stuck.Name));
        world.RunFor(TimeSpan.FromSeconds(2));

        Assert.Contains("1 subscription(s) and their 9 message(s)", reply.Text);
        Assert.Equal(Explanations.StateReset, stuck.Events.Single(it => it.Kind == ClientEventKind.Warning).Text);
    }

    private static ClientRow[] ListClients(World world) =>
        JsonSerializer.Deserialize(world.Ask(new AdminCommand(AdminVerb.ListClients)).Text, ViewsJson.Default.PageClientRow).Items;
}
