using HarakaMQ.Broker.FrontEnds.Amqp.Codec;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Amqp;

namespace HarakaMQ.Tests.Amqp;

/// <summary>Each of these costs bounded memory, ends only its own connection, and is counted.</summary>
public sealed class BadClientTests
{
    private readonly World _world = new(1);
    private readonly AmqpLink _honest;

    public BadClientTests() => _honest = _world.Open([Frame.Queue("ok"), Frame.Consume("ok", autoAck: true)]);

    private long Ended => _world.Broker.State.Context.Incidents.TotalOf(IncidentKind.Disconnected);

    [Theory]
    [InlineData("080000 00000000 00", 501)] // No end mark.
    [InlineData("070001 00000000 CE", 501)] // An unknown type.
    [InlineData("010001 FFFFFFFF", 501)] // 4 GiB, of which nothing follows.
    [InlineData("010001 00000002 003C CE", 502)] // Half a method's number.
    [InlineData("010001 00000006 003C0050 0000 CE", 502)] // An ack that is cut short.
    [InlineData("010001 0000000D 0032000A 0000 01FF 00 00000000 CE", 502)] // A queue's name that is not UTF-8.
    [InlineData("010001 0000000D 0032000A 0000 0171 00 7FFFFFFF CE", 502)] // A table that claims 2 GiB.
    [InlineData("010001 00000004 000A0028 CE", 503)] // A connection's method on a channel.
    [InlineData("010007 00000005 0055000A 00 CE", 504)] // A channel that is not open.
    [InlineData("010001 00000005 0014000A 00 CE", 504)] // One that is.
    [InlineData("030001 00000001 00 CE", 505)] // A body with no publish.
    [InlineData("010800 00000005 0014000A 00 CE", 530)] // Channel 2048.
    [InlineData("010001 00000004 005A000A CE", 540)] // A transaction.
    [InlineData("010001 00000004 00630063 CE", 540)] // An unknown method.
    public void A_bad_frame(string hex, int code)
    {
        AmqpLink bad = _world.Open();

        bad.Send(Convert.FromHexString(hex.Replace(" ", "")));

        Assert.Equal(code, _world.CodeOfEnd(bad));
        AssertOnlyEnded(1);
    }

    [Theory]
    [InlineData(15, 0)]
    [InlineData(16, 502)]
    [InlineData(15_000, 502)]
    public void Headers_that_are_nested(int depth, int code)
    {
        byte[] table = [.. Enumerable.Range(0, depth).SelectMany(level => Frame.Fields(7 * (depth - level), "k", (byte)'F')), 0, 0, 0, 0];

        AmqpLink link = _world.Open(Frame.Publish("", "none", [], Frame.Properties(table)));

        Assert.Equal(code, link.FindClose()?.Code ?? 0);
        AssertOnlyEnded(code == 0 ? 0 : 1);
    }

    [Theory]
    [InlineData(100_000, 1, "64 KiB")]
    [InlineData(1, 17_000_000, "16 MiB")]
    public void A_message_past_a_limit_closes_only_its_channel(int headerBytes, ulong bodyBytes, string limit)
    {
        byte[] properties = Frame.Properties(Frame.Table(("k", new string('x', headerBytes))));
        Frame header = new(Frame.Header, 1, Frame.Fields((ushort)60, (ushort)0, bodyBytes, properties));

        AmqpLink link = _world.Open([Frame.Publish("", "ok", [])[0], header, new Frame(Frame.Body, 1, [1])]);

        Assert.Equal((Method.ChannelClose, 406), (link.FindClose().Method, link.FindClose().Code));
        Assert.Contains(limit, link.FindClose().Text);
        AssertOnlyEnded(0);
    }

    [Fact]
    public void Strangers_and_clients_that_send_slowly()
    {
        (AmqpLink mute, AmqpLink web) = (new AmqpLink(_world.Broker), new AmqpLink(_world.Broker));
        web.Send([.. "GET / HTTP/1.1\r\n"u8]);
        AmqpLink[] slow = [.. Enumerable.Range(0, 10).Select(_ => _world.Open())];
        Frame[] start = Frame.Publish("", "ok", new byte[16_000_000])[..7];
        Array.ForEach(slow, link => link.Send(start));
        _world.RunFor(TimeSpan.FromSeconds(1));
        Assert.InRange(slow.Count(link => link.UnreadBytes == 0), 1, 4);
        AssertOnlyEnded(1);

        while (slow.Any(link => link.IsOpen) && _world.Clock.Now.Microseconds < 600e6)
        {
            Array.ForEach(slow, link => link.Send(new Frame(Frame.Body, 1, [0])));
            _world.RunFor(TimeSpan.FromSeconds(5));
        }

        Assert.False(mute.IsOpen || web.IsOpen);
        AssertOnlyEnded(2 + slow.Length);
    }

    [Fact]
    public void Publishers_whose_headers_take_all_the_room_still_finish()
    {
        Frame[] message = Frame.Publish("", "none", new byte[150_000]);
        AmqpLink[] links = [.. Enumerable.Range(0, 450).Select(_ => _world.Open())];
        Array.ForEach(links, link => link.Send(message[..2]));
        _world.RunFor(TimeSpan.FromSeconds(1));

        Array.ForEach(links, link => link.Send(message[2..]));

        _world.RunUntil(() => _world.Broker.State.Context.Counts.Published == links.Length, "all were stored");
        AssertOnlyEnded(0);
    }

    [Fact]
    public void A_client_that_begins_large_messages_on_many_channels_leaves_room_for_the_others()
    {
        Frame[] start = [Frame.Of(Method.ChannelOpen, ""), .. Frame.Publish("", "none", new byte[16_000_000])[..2]];
        AmqpLink greedy = _world.Open(Enumerable.Range(2, 4).SelectMany(on => start.Select(it => it with { Channel = (ushort)on })));

        _world.Open(Frame.Publish("", "none", new byte[16_000_000]));

        _world.RunUntil(() => _world.Broker.State.Context.Counts.Published == 1, "the other's was stored");
        Assert.True(greedy.IsOpen);
        Assert.Equal([406, 406, 406], greedy.Received.Where(it => it.Method == Method.ChannelClose).Select(it => (int)it.Code));
    }

    [Fact]
    public void A_shared_prefetch_counts_once_against_a_queues_limit()
    {
        Frame queue = Frame.Queue("q", ("x-max-length", 1), ("x-overflow", "reject-publish"));
        Frame consume = Frame.Of(Method.BasicConsume, (ushort)0, "q", "", (byte)0, Frame.Table());
        _world.Open([queue, Frame.Qos(5, isGlobal: true), .. Enumerable.Repeat(consume, 10)]);

        _world.Open(Enumerable.Range(0, 60).SelectMany(_ => Frame.Publish("", "q", [1])));

        _world.RunFor(TimeSpan.FromSeconds(1));
        Assert.Equal((1, 5), (_world.Broker.State.FindQueue("q").Ready, _world.Broker.State.FindQueue("q").Unacked));
    }

    [Fact]
    public void A_client_that_never_reads_holds_little_and_what_it_was_given_goes_back()
    {
        AmqpLink deaf = _world.Open([Frame.Queue("q"), Frame.Consume("q")]);
        deaf.IsStalled = true;
        _world.Open(Enumerable.Range(0, 100).SelectMany(_ => Frame.Publish("", "q", new byte[60_000])));
        deaf.Send(Enumerable.Repeat(Frame.Of(Method.ChannelFlow, (byte)1), 20_000));

        _world.RunFor(TimeSpan.FromSeconds(10));
        Assert.InRange(deaf.Far.UnsentBytes, 60_000, 256 * 1024);
        Assert.InRange(deaf.UnreadBytes, 100_000, 260_000);
        _world.RunUntil(() => !deaf.IsOpen, "the broker hung up");

        AssertOnlyEnded(1);
        Assert.Equal(100, _world.Broker.State.FindQueue("q").Ready);
    }

    [Fact]
    public void A_client_that_misses_its_heartbeats()
    {
        AmqpLink silent = _world.Open(heartbeat: 4);

        Assert.Equal(320, _world.CodeOfEnd(silent));
        Assert.InRange(silent.Received.Count(frame => frame.Type == 8), 3, 10);
        AssertOnlyEnded(1);
    }

    private void AssertOnlyEnded(int connections)
    {
        int before = _honest.All(Method.BasicDeliver).Length;
        _world.Exchange(_honest, Frame.Publish("", "ok", new byte[50_000]));
        _world.RunFor(TimeSpan.FromSeconds(2));

        Assert.Equal((before + 1, connections), (_honest.All(Method.BasicDeliver).Length, Ended));
    }
}
