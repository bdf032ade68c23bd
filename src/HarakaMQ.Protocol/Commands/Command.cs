using MessagePack;

namespace HarakaMQ.Protocol.Commands;

/// <summary>The two separately numbered streams of a run.</summary>
internal enum StreamKind
{
    Control = 0,
    Publishes = 1,
}

internal enum CommandKind
{
    /// <summary>Malformed, or from a newer client. It is refused.</summary>
    Unknown = 0,
    Publish = 1,
    Ack = 2,
    Subscribe = 3,
    Cancel = 4,
    Unsubscribe = 5,
    Nack = 6,
    DeclareExchange = 7,
    DeleteExchange = 8,
    DeclareQueue = 9,
    DeleteQueue = 10,
    PurgeQueue = 11,
    Bind = 12,
    Unbind = 13,
    Consume = 14,
    Get = 15,
    Will = 16,
    Close = 17,
    Forbidden = 18,
    Refused = 19,

    /// <summary>Only in an outbox: a publish whose deadline has yet to be put into a broker's time.</summary>
    Timed = 20,
    MqttConnect = 21,
    MqttDisconnect = 22,
    MqttSubscribe = 23,
    MqttUnsubscribe = 24,
    MqttStep = 25,
    BindExchange = 26,
    UnbindExchange = 27,
    SharePrefetch = 28,
    OpenLink = 29,
    Relay = 30,
}

/// <summary>
/// The head of a durable command is a MessagePack array of its kind and fields. A field too many makes it unknown, so that
/// a newer client's option is refused and never ignored.
/// </summary>
internal static class Command
{
    /// <summary>The longest head, but for the properties that follow a message's.</summary>
    public const int MaxArrayBytes = 1024;

    public const int MaxHeadBytes = MaxArrayBytes + Limits.MaxPropertiesBytes;

    /// <summary>Looks without parsing: the array has fewer than 16 fields and the kind is below 128, so each is one byte.</summary>
    public static CommandKind KindOf(ReadOnlySpan<byte> head) => head.Length >= 2 ? (CommandKind)head[1] : CommandKind.Unknown;

    public static MessagePackWriter Begin(PackBuffer buffer, CommandKind kind, int fields)
    {
        MessagePackWriter writer = buffer.Begin(1 + fields);
        writer.Write((int)kind);
        return writer;
    }

    /// <summary>Opens a head at its first field.</summary>
    public static MessagePackReader Open(PackBuffer buffer, scoped ReadOnlySpan<byte> head, out CommandKind kind, out int fields)
    {
        MessagePackReader reader = buffer.Open(head[..Math.Min(head.Length, MaxArrayBytes)], out fields);
        kind = (CommandKind)reader.ReadInt32();
        fields--;
        return reader;
    }
}
