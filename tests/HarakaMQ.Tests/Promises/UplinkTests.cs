using System.Text;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;
using Relay = HarakaMQ.Protocol.Commands.Relay;

namespace HarakaMQ.Tests.Promises;

public sealed class UplinkTests
{
    private readonly World _hub = new(1, isEncrypted: true);
    private readonly World _site;

    public UplinkTests() => _site = new World(1, neighbour: _hub);

    private Link Cable => _site.Broker.UplinkPath.Link;

    [Theory]
    [InlineData(1)]
    [InlineData(2)]
    public void Two_sites_and_a_clustered_hub_deliver_once_and_in_order_under_every_fault(int seed) =>
        UplinkScenario.Run(seed, Faults.AllInCluster, brokers: 3);

    [Theory]
    [InlineData(1)]
    [InlineData(2)]
    public void A_ring_of_three_delivers_once(int seed) => UplinkScenario.Ring(seed, Faults.All);

    [Fact]
    public void Sites_can_be_chained_and_each_vouches_for_those_behind_it()
    {
        var leaf = new World(1, neighbour: _hub);
        leaf.LinkTo(_site, "leaf", ["#"], ["#"]);
        Connect(["#"], ["#"]);
        World[] chain = [leaf, _site, _hub];
        Array.ForEach(chain, world => world.Subscribe("#"));

        Array.ForEach(chain, world => world.Publish(["t"], count: 50));

        _hub.RunUntil(() => chain.All(world => world.IsSettled), "all had arrived");
        Array.ForEach(chain, world => world.CheckDeliveries());
    }

    [Fact]
    public void A_deadline_holds_across_a_cut_link_between_brokers_whose_clocks_differ()
    {
        _site.Broker.DateShift += 86_400_000_000;
        _site.Broker.Kill();
        _site.Broker.Disk.Wipe();
        Connect(send: [], receive: ["#"]);
        Subscriber door = _site.Subscribe("#");
        Publisher office = _hub.AddPublisher();
        office.Envelop = topic => new Envelope(topic) { Validity = office.ValidFor(TimeSpan.FromSeconds(topic == "short" ? 2 : 100)) };
        office.Publish("short");
        _hub.RunUntil(() => door.Received.Count == 1, "one in time arrived");

        Cable.IsDown = true;
        office.Publish("short");
        office.Publish("long");
        _hub.RunFor(TimeSpan.FromSeconds(3));
        Cable.IsDown = false;

        _hub.RunUntil(() => _hub.IsSettled && _site.IsSettled, "the link had drained");
        Assert.Equal([0, 2], door.Received.Select(letter => letter.Number));
    }

    [Theory]
    [InlineData(false)]
    [InlineData(true)]
    public void A_full_backlog_holds_its_publishers_back_or_drops_its_oldest(bool dropsOldest)
    {
        const int Count = 400;
        Subscriber office = _hub.Subscribe("#");
        _site.LinkTo(_hub, "site", ["up"], [], uplink => uplink with { Limits = new QueueLimits(MaxBytes: 20_000, dropsOldest) });
        Cable.IsDown = true;
        _hub.RunFor(TimeSpan.FromSeconds(1));
        Publisher sensor = _site.AddPublisher();
        for (int sent = 0; sent < Count; sent += 10)
        {
            sensor.Publish("up", bodyBytes: 200, count: 10);
            _hub.RunFor(TimeSpan.FromMilliseconds(100));
        }

        Assert.Equal(dropsOldest, sensor.IsSettled);
        Assert.InRange(_site.Broker.State.Links.Single().Backlog.Bytes, 10_000, 25_000);
        Assert.Contains("no hub answers", _site.Broker.Core.Uplink.Problem);
        Cable.IsDown = false;

        _hub.RunUntil(() => _hub.IsSettled && _site.IsSettled, "the link had drained");
        Assert.Equal(sensor.Sent.TakeLast(office.Received.Count), office.Received);
        Assert.InRange(office.Received.Count, dropsOldest ? 50 : Count, dropsOldest ? 100 : Count);
    }

    [Fact]
    public void A_backlog_outlasts_a_key_that_is_too_narrow_for_it()
    {
        Subscriber office = _hub.Subscribe("#");
        Connect(send: ["old", "new"], receive: []);
        Cable.IsDown = true;
        Publisher sensor = _site.AddPublisher();
        sensor.Publish("old");
        _hub.RunUntil(() => sensor.IsSettled, "the site had it");

        _site.LinkTo(_hub, "site", ["new"], []);
        _hub.RunUntil(() => _site.Broker.Core.Uplink.Problem?.Contains("lacks --publish 'old'") == true, "the right was named");
        Connect(send: ["old", "new"], receive: []);

        _hub.RunUntil(() => _hub.IsSettled && _site.IsSettled, "the link had drained");
        Assert.Equal(sensor.Sent, office.Received);
    }

    [Fact]
    public void A_backlog_of_json_crosses_in_a_third_of_its_bytes()
    {
        const int Count = 5000;
        Connect(send: ["#"], receive: []);
        (Cable.IsDown, Cable.BitsPerSecond, Cable.Delay) = (true, 1e6, TimeSpan.FromMilliseconds(60));
        Publisher sensor = _site.AddPublisher();
        sensor.Run(() =>
        {
            for (int number = 0; number < Count; number++)
            {
                string json = $$"""{"seq":{{number}},"temperature":{{_site.Random.Next(4000)}},"humidity":{{_site.Random.Next(1000)}}}""";
                sensor.Core.Commands.Publish(new Envelope($"readings.{number % 100}"), Encoding.UTF8.GetBytes(json.PadRight(200)));
            }
        });
        _site.RunUntil(() => sensor.IsSettled, "the site had them");
        (Cable.IsDown, Cable.Up.Bytes, Cable.Down.Bytes) = (false, 0, 0);

        _site.Settle();

        Assert.Equal(Count, _hub.Broker.State.Context.Counts.Published);
        Assert.InRange(Cable.Up.Bytes + Cable.Down.Bytes, Count, Count * 200 / 3);
    }

    [Fact]
    public void A_copy_of_a_sites_folder_is_named_while_it_runs_and_costs_the_site_no_message()
    {
        Subscriber office = _hub.Subscribe("#");
        Connect(send: ["#"], receive: []);
        var copy = new World(1, neighbour: _hub);
        copy.Broker.Kill();
        _site.Broker.Disk.CopyTo(copy.Broker.Disk);
        copy.Broker.DateShift += 1_000_000_000;
        copy.LinkTo(_hub, "site", ["#"], []);
        copy.AddPublisher().Publish("from.the.copy");
        World[] rivals = [_site, copy];
        _hub.RunUntil(() => rivals.Any(it => it.Broker.Core.Uplink.Problem?.Contains("a copy of") == true), "the copy was named");
        _hub.RunUntil(() => office.Received.Count == 1, "the copy had sent");
        copy.Broker.Kill();
        Publisher sensor = _site.AddPublisher();

        sensor.Publish("t", count: 5);

        _hub.RunUntil(() => _site.IsSettled && _hub.IsSettled, "the link had drained");
        Assert.Equal(sensor.Sent, office.Received.Skip(1));
    }

    [Fact]
    public void A_client_cannot_pass_for_a_link()
    {
        Publisher forger = _hub.AddPublisher();

        forger.Run(() => forger.Core.Commands.DeclareAmongPublishes(new Relay(1, 1, "site\u001fvictim", 1, 1, 1, [1])));
        forger.Run(() => forger.Core.Declare(new OpenLink(1, "", 1, ["#"], [], QueueLimits.None)));

        _hub.Settle();
        Assert.Equal([Reply.UnknownCommand, Reply.UnknownCommand], forger.Results.Select(it => it.Result.Reply));
        Assert.Empty(_hub.Broker.State.Links);
    }

    private void Connect(string[] send, string[] receive)
    {
        _site.LinkTo(_hub, "site", send, receive);
        _hub.RunUntil(() => _site.Connected is not null, "the site was connected");
    }
}
