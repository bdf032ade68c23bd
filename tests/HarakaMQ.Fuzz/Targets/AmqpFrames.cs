using HarakaMQ.Broker.FrontEnds.Amqp.Codec;
using HarakaMQ.Fuzz.Harness;
using HarakaMQ.Protocol.Channels;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Amqp;

namespace HarakaMQ.Fuzz.Targets;

/// <summary>AMQP's properties and tables by themselves, and a whole broker that is sent any frames.</summary>
internal static class AmqpFrames
{
    private const ushort Ticket = 0;

    private static readonly byte[] EveryType = Frame.Sized(Frame.Fields(
        "t", (byte)'t', (byte)1, "b", (byte)'b', (byte)1, "s", (byte)'s', (ushort)1, "I", (byte)'I', 1, "l", (byte)'l', 1ul,
        "f", (byte)'f', 1, "d", (byte)'d', 1ul, "D", (byte)'D', (byte)2, 125, "T", (byte)'T', 1ul, "V", (byte)'V',
        "x", (byte)'x', Frame.Sized([1]), "A", (byte)'A', Frame.Sized([(byte)'B', 1]), "F", (byte)'F', Frame.Table(("k", "v"))));

    private static readonly byte[] EveryProperty =
        Frame.Fields((ushort)0xFFFC, "type", "gzip", EveryType, (byte)2, (byte)1, "c", "r", "1000", "id", 1ul, "t", "guest", "app", "");

    public static Target[] Targets =>
    [
        new("amqp-properties", bytes => Target.RoundTrips(bytes, Rewrite), () => [EveryProperty]),
        new("amqp-stored", Translate, () => [Commands.Properties()]),
        new("amqp-broker", IntoBroker, () => [Conversation()]) { FixedBytes = 32 * 1024 * 1024, BytesPerByte = 4096 },
    ];

    // A step's action is its frame's type and channel, so that a change to a frame need not mend its length.
    private static byte[] Conversation()
    {
        Frame[] frames =
        [
            .. Frame.Handshake(("guest", "guest"), heartbeat: 1),
            Frame.Exchange("e", "headers", ("alternate-exchange", "amq.fanout")),
            Frame.Queue("q", ("x-max-priority", 2), ("x-max-length-bytes", 9), ("x-overflow", "reject-publish-dlx"),
                ("x-dead-letter-exchange", "e")),
            Frame.Bind(Method.QueueBind, "q", "e", "", ("x-match", "any"), ("I", 1)),
            Frame.Bind(Method.ExchangeBind, "amq.topic", "e", ""),
            Frame.Of(Method.ConfirmSelect, (byte)0),
            Frame.Qos(1, isGlobal: true),
            Frame.Consume("q", autoAck: false, ("x-priority", 1)),
            Frame.Consume(ChannelArguments.DirectReplyTo, autoAck: true),
            .. Frame.Publish("e", "k", [1, 2], EveryProperty, mandatory: true),
            .. Frame.Publish("", "q", [3]),
            Frame.Of(Method.BasicGet, Ticket, "q", (byte)0),
            Frame.Of(Method.BasicNack, 1ul, (byte)1),
            Frame.Of(Method.BasicRecover, (byte)1),
            Frame.Of(Method.BasicCancel, "q", (byte)0),
            Frame.Of(Method.QueuePurge, Ticket, "q", (byte)0),
            Frame.Of(Method.QueueDelete, Ticket, "q", (byte)0),
            Frame.Of(Method.ExchangeDelete, Ticket, "e", (byte)0),
            Frame.Of(Method.ChannelClose, (ushort)200, "", 0),
            Frame.Of(Method.ConnectionClose, (ushort)200, "", 0),
        ];
        return Step.Join(frames.Select(frame => new Step((16 * frame.Channel) + frame.Type, frame.Payload)));
    }

    private static byte[]? Rewrite(byte[] properties)
    {
        try
        {
            var reader = new AmqpReader(properties);
            StoredProperties stored = new PropertyReader().Read(ref reader, replyQueue: "r");
            return reader.IsDone ? ToAmqp(stored.Bytes ?? [], out _) : null;
        }
        catch (Exception error) when (error is BadValueException or NotSupportedException)
        {
            return null;
        }
    }

    private static byte[] ToAmqp(byte[] stored, out bool isWhole)
    {
        var frames = new FrameWriter();
        isWhole = new PropertyWriter().Write(stored, default, frames);
        return [.. frames.Written];
    }

    // A native publisher chooses these bytes, and must not be able to make a consumer hang up.
    private static bool Translate(byte[] stored)
    {
        var reader = new AmqpReader(ToAmqp(stored, out bool isWhole));
        try
        {
            new PropertyReader().Read(ref reader, replyQueue: "r");
            Target.Require(reader.IsDone, "The properties came out malformed.");
            return isWhole;
        }
        catch (Exception error) when (error is BadValueException or NotSupportedException)
        {
            return false;
        }
    }

    private static bool IntoBroker(byte[] input)
    {
        var world = new World(1);
        AmqpLink? liar = null;
        bool wasServed = false;
        foreach ((int action, byte[] payload) in Step.Split(input))
        {
            if (liar is null)
                (liar = new AmqpLink(world.Broker)).Send([.. FrameHeader.Preamble]);
            liar = liar.IsOpen ? liar : new AmqpLink(world.Broker).Open();
            liar.Send(new Frame((byte)(action % 16), (ushort)(action / 16), payload));
            world.RunFor(TimeSpan.FromMilliseconds(20));
            wasServed |= liar.Received.Exists(frame => frame.Method == Method.BasicDeliver);
        }

        // A command that stops the broker is in its log, and so would stop every later start too.
        world.Broker.Kill();
        world.Broker.Start();
        AmqpLink honest = new AmqpLink(world.Broker).Open();
        honest.Send([Frame.Queue("an honest queue"), Frame.Consume("an honest queue"), .. Frame.Publish("", "an honest queue", [1])]);
        world.RunUntil(() => honest.Received.Exists(frame => frame.Type == Frame.Body), "the honest client was served");
        return wasServed;
    }
}
