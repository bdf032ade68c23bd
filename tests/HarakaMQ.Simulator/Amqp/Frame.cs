using System.Buffers.Binary;
using System.Runtime.InteropServices;
using System.Text;
using HarakaMQ.Broker.FrontEnds.Amqp.Codec;

namespace HarakaMQ.Simulator.Amqp;

/// <summary>An AMQP frame, written and read with none of the broker's code but the methods' numbers.</summary>
internal sealed record Frame(byte Type, ushort Channel, byte[] Payload)
{
    public const byte Header = 2;
    public const byte Body = 3;

    public static readonly Frame Heartbeat = new(8, 0, []);

    private const ushort Ticket = 0;
    private const int BodyBytes = 20_000;

    public Method Method => Type == 1 ? (Method)BinaryPrimitives.ReadInt32BigEndian(Payload) : Method.None;

    /// <summary>A close's or a return's.</summary>
    public int Code => BinaryPrimitives.ReadUInt16BigEndian(Payload.AsSpan(4));

    public string Text => Encoding.UTF8.GetString(Payload, 7, Payload[6]);

    /// <summary>A delivery's or a confirm's tag and the flag after it, or a content header's size.</summary>
    public (ulong Number, bool Flag) Counted
    {
        get
        {
            int start = Method == Method.BasicDeliver ? 5 + Payload[4] : 4;
            return (BinaryPrimitives.ReadUInt64BigEndian(Payload.AsSpan(start)), (Payload[start + 8] & 1) != 0);
        }
    }

    /// <summary>A delivery's consumer tag.</summary>
    public string Consumer => Encoding.UTF8.GetString(Payload, 5, Payload[4]);

    /// <summary>A field's type says how it is written: text is a short string, and bytes stand as they are.</summary>
    public static byte[] Fields(params object[] fields) => [.. fields.SelectMany(field => field switch
    {
        byte[] bytes => bytes,
        byte octet => [octet],
        ushort number => BitConverter.GetBytes(number).Reverse(),
        int number => BitConverter.GetBytes(number).Reverse(),
        ulong number => BitConverter.GetBytes(number).Reverse(),
        _ => [(byte)Encoding.UTF8.GetByteCount((string)field), .. Encoding.UTF8.GetBytes((string)field)],
    })];

    public static byte[] Sized(byte[] bytes) => Fields(bytes.Length, bytes);

    public static byte[] Table(params (string Key, object Value)[] entries) => Sized([.. entries.SelectMany(entry => entry.Value switch
    {
        bool flag => Fields(entry.Key, (byte)'t', (byte)(flag ? 1 : 0)),
        int number => Fields(entry.Key, (byte)'I', number),
        byte[] table => Fields(entry.Key, (byte)'F', table),
        var text => Fields(entry.Key, (byte)'S', Sized(Encoding.UTF8.GetBytes((string)text))),
    })]);

    public static Frame Of(Method method, params object[] fields) =>
        new(1, (ushort)(method < Method.ChannelOpen ? 0 : 1), Fields([(int)method, .. fields]));

    public static Frame[] Handshake((string Name, string Password) user, ushort heartbeat) =>
    [
        Of(
            Method.ConnectionStartOk, Table(("capabilities", Table(("consumer_cancel_notify", true), ("connection.blocked", true)))),
                "PLAIN",
            Sized(Encoding.UTF8.GetBytes($"\0{user.Name}\0{user.Password}")), "en_US"),
        Of(Method.ConnectionTuneOk, (ushort)0, 0, heartbeat),
        Of(Method.ConnectionOpen, "/", "", (byte)0),
        Of(Method.ChannelOpen, ""),
    ];

    public static Frame Exchange(string name, string type, params (string, object)[] arguments) =>
        Of(Method.ExchangeDeclare, Ticket, name, type, (byte)2, Table(arguments));

    public static Frame Queue(string name, params (string, object)[] arguments) =>
        Of(Method.QueueDeclare, Ticket, name, (byte)2, Table(arguments));

    public static Frame Bind(Method method, string destination, string source, string key, params (string, object)[] arguments) =>
        Of(method, Ticket, destination, source, key, (byte)0, Table(arguments));

    public static Frame Consume(string queue, bool autoAck = false, params (string, object)[] arguments) =>
        Of(Method.BasicConsume, Ticket, queue, queue, (byte)(autoAck ? 2 : 0), Table(arguments));

    public static Frame Qos(int count, bool isGlobal) => Of(Method.BasicQos, 0, (ushort)count, (byte)(isGlobal ? 1 : 0));

    /// <summary><paramref name="properties"/> begin with their flags.</summary>
    public static Frame[] Publish(string exchange, string key, byte[] body, byte[]? properties = null, bool mandatory = false) =>
    [
        Of(Method.BasicPublish, Ticket, exchange, key, (byte)(mandatory ? 1 : 0)),
        new(Header, 1, Fields((ushort)60, Ticket, (ulong)body.Length, properties ?? [0, 0])),
        .. body.Chunk(BodyBytes).Select(piece => new Frame(Body, 1, piece)),
    ];

    public static byte[] Properties(byte[] headers, byte priority = 0) => Fields((ushort)0x2800, headers, priority);

    public static Frame? Take(List<byte> bytes)
    {
        ReadOnlySpan<byte> span = CollectionsMarshal.AsSpan(bytes);
        int length = span.Length < 8 || span.StartsWith("AMQP"u8) ? span.Length : BinaryPrimitives.ReadInt32BigEndian(span[3..]);
        if (span.Length < length + 8)
            return null;

        var frame = new Frame(span[0], BinaryPrimitives.ReadUInt16BigEndian(span[1..]), [.. span.Slice(7, length)]);
        bool isEnded = span[7 + length] == 0xCE;
        bytes.RemoveRange(0, length + 8);
        return isEnded ? frame : throw new InvalidOperationException("The broker sent a frame without its end mark.");
    }

    public byte[] ToBytes() => Fields(Type, Channel, Sized(Payload), (byte)0xCE);
}
