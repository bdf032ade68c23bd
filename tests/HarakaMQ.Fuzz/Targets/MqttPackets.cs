using HarakaMQ.Broker.FrontEnds.Mqtt;
using HarakaMQ.Broker.FrontEnds.Mqtt.Codec;
using HarakaMQ.Fuzz.Harness;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Mqtt;

namespace HarakaMQ.Fuzz.Targets;

/// <summary>MQTT's codec by itself, and a whole broker that is sent any packets.</summary>
internal static class MqttPackets
{
    // One of each that a PUBLISH may have.
    private static readonly byte[] PublishProperties =
    [
        1, 1, 2, 0, 0, 0, 9, 3, .. Packet.Text("text/plain"), 8, .. Packet.Text("a/reply"), 9, 0, 2, 0, 255, 35, 0, 1,
        38, .. Packet.Text("k"), .. Packet.Text("v"),
    ];

    public static Target[] Targets =>
    [
        new("mqtt-packet", ReadPacket, () => Conversation(5).Concat(Conversation(4)).Select(packet => packet.ToBytes())),
        new("mqtt-properties", Translate, () => [Commands.Properties()]),
        new("mqtt-broker", IntoBroker, () => Enumerable.Range(3, 3).Select(Steps)) { FixedBytes = 16 * 1024 * 1024, BytesPerByte = 4096 },
    ];

    private static Packet[] Conversation(int version) =>
    [
        Packet.ConnectOf("id", version, keepAlive: 9, user: ("user", "password"), will: ("a/will", "gone", [24, 0, 0, 0, 1])),
        Packet.SubscribeOf("a/+", 2, version), Packet.SubscribeOf("$share/s/#", 1, version),
        Packet.PublishOf("a/b", [1], 2, 1, version, PublishProperties), Packet.AckOf(Packet.PubRel, 1),
        Packet.AckOf(Packet.PubRec, 1), Packet.AckOf(Packet.PubComp, 1), Packet.AckOf(Packet.PubAck, 2),
        Packet.PublishOf("a//\u00e6.*", [], 0, 0, version) with { First = 0x31 }, Packet.Ping,
        new(0xA2, [0, 1, .. version == 5 ? new byte[1] : [], .. Packet.Text("a/+")]), new(0xE0, version == 5 ? [4] : []),
    ];

    // A step's action is its packet's first byte, so that a change to a packet need not mend its length.
    private static byte[] Steps(int version) => Step.Join(Conversation(version).Select(packet => new Step(packet.First, packet.Body)));

    private static bool ReadPacket(byte[] input)
    {
        FixedHeader header = FixedHeader.Read(input);
        return header is { HeaderBytes: > 0, RemainingBytes: >= 0 }
            && (Reads(header, input.AsSpan(header.HeaderBytes), MqttVersion.V311)
                | Reads(header, input.AsSpan(header.HeaderBytes), MqttVersion.V5));
    }

    private static bool Reads(FixedHeader header, ReadOnlySpan<byte> bytes, MqttVersion version)
    {
        var reader = new MqttReader(bytes);
        switch (header.Type)
        {
            case PacketType.Connect:
                ConnectPacket.Read(ref reader);
                break;
            case PacketType.Publish when PublishPacket.Read(ref reader, header.First, version) is var packet && !reader.Failed:
                var mapping = new PropertyMapping();
                Target.Require(AreValid(mapping.ToMqtt(mapping.ToStored(packet, replyTo: null))), "Its properties came out malformed.");
                Target.Require(
                    packet.Topic.IsEmpty || TopicMapping.ToEngine(packet.Topic) is not { } name
                        || TopicMapping.ToMqtt(name, new byte[256]).SequenceEqual(packet.Topic),
                    "Its topic came out as another.");
                break;
            case PacketType.Subscribe or PacketType.Unsubscribe:
                SubscribePacket.Read(ref reader, header.Type, version);
                break;
            case PacketType.Disconnect:
                DisconnectPacket.Read(ref reader, version);
                break;
            case >= PacketType.PubAck and <= PacketType.PubComp:
                AckPacket.Read(ref reader, header.Type, version);
                break;
        }

        return !reader.Failed;
    }

    // A native publisher chooses these bytes, and must not be able to make a subscriber hang up.
    private static bool Translate(byte[] stored)
    {
        ReadOnlySpan<byte> properties = new PropertyMapping().ToMqtt(stored);
        Target.Require(AreValid(properties), "The properties came out malformed.");
        return !properties.IsEmpty;
    }

    private static bool AreValid(ReadOnlySpan<byte> properties)
    {
        var reader = new MqttReader(Packet.PublishOf("a", [], 0, 0, 5, [.. properties]).Body);
        PublishPacket.Read(ref reader, 0x30, MqttVersion.V5);
        return !reader.Failed;
    }

    private static bool IntoBroker(byte[] input)
    {
        var world = new World(1);
        var honest = new MqttDevice(world, new ClientSession("honest reader", 5) { Subscription = ("#", 2) });
        honest.Start();
        world.RunUntil(() => honest.IsSettled, "the honest client had subscribed");
        var liar = new Connection(world.Broker);
        bool wasAnswered = false;
        foreach ((int first, byte[] body) in Step.Split(input))
        {
            liar = liar.IsOpen ? liar : new Connection(world.Broker);
            liar.Send(new Packet((byte)first, body));
            world.RunFor(TimeSpan.FromMilliseconds(20));
            wasAnswered |= liar.Received.Exists(packet => packet.Type == Packet.SubAck);
        }

        // A command that stops the broker is in its log, and so would stop every later start too.
        world.Broker.Kill();
        world.Broker.Start();
        honest.Publish("last", [.. "from the honest client"u8], qos: 2);
        world.RunUntil(
            () => honest.Session.Received.Exists(message => message.Payload.AsSpan().SequenceEqual("from the honest client"u8)),
            "the honest client was served");
        return wasAnswered;
    }
}
