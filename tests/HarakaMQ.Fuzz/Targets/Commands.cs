using HarakaMQ.Client;
using HarakaMQ.Client.Contracts.Properties;
using HarakaMQ.Fuzz.Harness;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Fuzz.Targets;

/// <summary>Bundles, the commands in them, and what a message carries besides its body.</summary>
internal static class Commands
{
    public static Target[] Targets =>
    [
        new("bundle", ReadBundle, () => [[.. "run-name"u8, 3, 1, .. Bundle(Heads())]]),
        new("command", ReadCommand, () => [.. Heads(), [.. new Settlement(1, -1, Disposition.Park, 1, "Why").Write(new PackBuffer())]]),
        new("properties", ReadProperties, () => [Properties()]),
        new("death-trail", input => Target.RoundTrips(input, RewriteHistory), () => [History()]),
    ];

    /// <summary>One of each kind, in an order in which a broker can carry them out.</summary>
    public static IEnumerable<byte[]> Heads()
    {
        var buffer = new PackBuffer();
        var settings = new QueueSettings(true, false, false) { MaxLength = 1, MessageTtlMs = 500, DeadLetterExchange = "x" };
        Declaration[] before =
        [
            new DeclareExchange("x", ExchangeKind.Topic, true, false, false), new DeclareQueue("q", settings), new Bind("q", "x", "a.#"),
            new Subscribe(1, "a.*", true), new Consume(2, "q", 5, 5000, false), new Get(3, "q"),
        ];
        Declaration[] after =
        [
            new Cancel(2, 1, true), new Unbind("q", "x", "a.#"), new PurgeQueue("q"), new Unsubscribe("a.*"),
            new DeleteQueue("q", false, false), new DeleteExchange("x", false), new Forbidden(new Rule(Right.Publish, Resource.Queue, "q")),
            new Close(true),
        ];
        return
        [
            .. before.Select(declaration => declaration.Write(buffer).ToArray()),
            [.. new Envelope("a.will").Write(buffer, CommandKind.Will)],
            [.. new Envelope("a.b", Retain: true).Write(buffer)],
            [.. new Envelope("a.b", "x", true, false, 1000, [0, 0xA1, 0x61]).Write(buffer)],
            [.. new Settlement(1, 0, Disposition.Acknowledge).Write(buffer)],
            [.. new Settlement(1, -1, Disposition.Reject, 1).Write(buffer)],
            .. after.Select(declaration => declaration.Write(buffer).ToArray()),
        ];
    }

    public static byte[] Bundle(IEnumerable<byte[]> heads)
    {
        var writer = new BundleWriter();
        foreach (byte[] head in heads)
            writer.Add(head, Command.KindOf(head) == CommandKind.Publish ? "body"u8 : default);
        return [.. writer.Written];
    }

    public static byte[] History() =>
        DeadLetterHistory.After(null, new Death("q", Death.Expired, "x", "a.b", 1, 1_800_000_000), "y", "c").ToBytes();

    public static byte[] Properties() => PropertiesCodec.Write(new BasicProperties
    {
        ContentType = "text/plain",
        Persistent = true,
        Priority = 3,
        Timestamp = new AmqpTimestamp(5),
        Headers = new Dictionary<string, object?>
        {
            ["numbers"] = new List<object?> { (sbyte)1, (byte)2, (short)3, (ushort)4, 5, 6u, 7L, 8f, 9d, 1.5m },
            ["table"] = new Dictionary<string, object?> { ["a"] = "text", ["b"] = null, ["c"] = true, ["d"] = new AmqpTimestamp(1) },
            ["binary"] = new BinaryTableValue([1, 2]),
        },
    })!;

    private static bool ReadBundle(byte[] input)
    {
        var wire = new WireReader(input);
        BundleHeader.Read(ref wire);
        long count = BundleReader.CountCommands(wire.Rest);
        long read = 0;
        for (var reader = new BundleReader(wire.Rest); count > 0 && reader.NextSeries();)
        {
            read += reader.Remaining;
            reader.NextBody();
            reader = new BundleReader(wire.Rest, reader.Bookmark);
        }

        Target.Require(read == count, "Counting and reading disagree.");
        return count > 0;
    }

    private static bool ReadCommand(byte[] input)
    {
        var buffer = new PackBuffer();
        return Target.RoundTrips(input, head => Declaration.Read(buffer, head) is { } it ? [.. it.Write(buffer)] : null)
            | Target.RoundTrips(input, head => Settlement.Read(buffer, head) is { } it ? [.. it.Write(buffer)] : null)
            | EnvelopeView.TryRead(buffer, input, out _);
    }

    private static bool ReadProperties(byte[] input)
    {
        PropertiesCodec.Read(input, DeadLetterHistory.Read(History()), out bool isMalformed);
        return !isMalformed;
    }

    private static byte[]? RewriteHistory(byte[] bytes)
    {
        DeadLetterHistory? trail = DeadLetterHistory.Read(bytes);
        PropertiesCodec.Read([], trail, out _);
        return trail?.ToBytes();
    }
}
