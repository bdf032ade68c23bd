using HarakaMQ.Engine.Model.State;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Mqtt;

namespace HarakaMQ.Tests.Mqtt;

/// <summary>Each of these costs bounded memory, ends only its own connection, and is counted.</summary>
public sealed class BadClientTests
{
    private readonly World _world = new(1);
    private readonly MqttDevice _honest;

    public BadClientTests()
    {
        _honest = new MqttDevice(_world, new ClientSession("honest", 5) { Subscription = ("ok", 2) });
        _honest.Start();
        _world.RunUntil(() => _honest.IsSettled, "the honest client had subscribed");
    }

    [Theory]
    [InlineData("3606000161000100", 0x81)] // QoS 3.
    [InlineData("3206000161000000", 0x82)] // Packet id 0.
    [InlineData("30050002C32800", 0x81)] // A topic that is not UTF-8.
    [InlineData("300400012300", 0x81)] // A wildcard in a topic.
    [InlineData("30FFFFFFFF01", 0x81)] // A length of five bytes.
    [InlineData("30FFFFFF7F", 0x95)] // 256 MiB, of which nothing follows.
    [InlineData("3006000003230009", 0x94)] // An alias that was never set.
    [InlineData("8203000100", 0x81)] // A SUBSCRIBE without a filter.
    [InlineData("F000", 0x82)] // AUTH, without a method.
    public void A_bad_packet(string hex, int reason)
    {
        Connection bad = _world.Connect(Packet.ConnectOf("bad"));

        bad.Send(Convert.FromHexString(hex));

        Assert.Equal(reason, _world.ReasonOfEnd(bad));
        AssertOnlyEnded(1);
    }

    [Fact]
    public void Clients_that_send_slowly()
    {
        var mute = new Connection(_world.Broker);
        Connection[] slow = [.. Enumerable.Range(0, 20).Select(number => _world.Connect(Packet.ConnectOf($"slow-{number}")))];
        byte[] start = [0x30, .. Packet.Varint(16_000_000), .. new byte[100_000]];
        Array.ForEach(slow, connection => connection.Send(start));
        _world.RunFor(TimeSpan.FromSeconds(1));

        Assert.InRange(slow.Count(connection => connection.UnreadBytes == 0), 1, 4);
        AssertOnlyEnded(0);
        while (slow.Any(connection => connection.IsOpen) && _world.Clock.Now.Microseconds < 600e6)
        {
            Array.ForEach(slow, connection => connection.Send([0]));
            _world.RunFor(TimeSpan.FromSeconds(5));
        }

        Assert.False(mute.IsOpen);
        AssertOnlyEnded(1 + slow.Length);
    }

    [Theory]
    [InlineData(0, 8 * 1024 * 1024)]
    [InlineData(1, 256 * 1024)]
    public void A_client_that_never_reads(int qos, int mostBytes)
    {
        Connection deaf = _world.Subscribe(Packet.ConnectOf("deaf"), "t", qos);
        deaf.IsStalled = true;

        _world.Connect(Packet.ConnectOf("writer"))
            .Send(Enumerable.Range(1, 200).Select(id => Packet.PublishOf("t", new byte[60_000], qos, id)));
        deaf.Send(Enumerable.Repeat(Packet.Ping, 100_000));
        _world.RunFor(TimeSpan.FromSeconds(10));

        Assert.InRange(deaf.Far.UnsentBytes, 60_000, mostBytes + (32 * 1024));
        Assert.InRange(deaf.UnreadBytes, 100_000, 200_000);
        _world.RunUntil(() => !deaf.IsOpen, "the broker hung up");
        AssertOnlyEnded(1);
    }

    private void AssertOnlyEnded(int connections)
    {
        int before = _honest.Session.Received.Count;
        _honest.Publish("ok", new byte[50_000], qos: 2);
        _world.RunFor(TimeSpan.FromSeconds(2));

        Assert.Equal(before + 1, _honest.Session.Received.Count);
        Assert.Equal(connections, _world.Broker.State.Context.Incidents.TotalOf(IncidentKind.Disconnected));
    }
}
