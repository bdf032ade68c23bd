using MessagePack;

namespace HarakaMQ.Protocol;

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
}

/// <summary>The head of a durable command: a MessagePack array of its kind and fields. Only a publish has a body too.</summary>
internal readonly ref struct Command
{
    private const int MaxHeadBytes = 1024;

    public CommandKind Kind { get; private init; }

    /// <summary>The topic of a publish, or the filter of a subscription.</summary>
    public ReadOnlySpan<char> Name { get; private init; }

    /// <summary>The consumer, as its run numbers it, or the queue of an ack.</summary>
    public long Id { get; private init; }

    public bool Durable { get; private init; }

    /// <summary>An ack's offset less its command number. Acks in a row thus have the same head, and travel as one range.</summary>
    public long OffsetLessNumber { get; private init; }

    public static ReadOnlySpan<byte> Publish(PackBuffer buffer, string topic) => Named(buffer, CommandKind.Publish, topic);

    public static ReadOnlySpan<byte> Unsubscribe(PackBuffer buffer, string filter) => Named(buffer, CommandKind.Unsubscribe, filter);

    public static ReadOnlySpan<byte> Ack(PackBuffer buffer, long queue, long offsetLessNumber)
    {
        MessagePackWriter writer = Begin(buffer, CommandKind.Ack, 2);
        writer.Write(queue);
        writer.Write(offsetLessNumber);
        return buffer.End(ref writer);
    }

    public static ReadOnlySpan<byte> Subscribe(PackBuffer buffer, long consumer, string filter, bool durable)
    {
        MessagePackWriter writer = Begin(buffer, CommandKind.Subscribe, 3);
        writer.Write(consumer);
        writer.Write(filter);
        writer.Write(durable);
        return buffer.End(ref writer);
    }

    public static ReadOnlySpan<byte> Cancel(PackBuffer buffer, long consumer)
    {
        MessagePackWriter writer = Begin(buffer, CommandKind.Cancel, 1);
        writer.Write(consumer);
        return buffer.End(ref writer);
    }

    /// <summary>Reads untrusted bytes. A field too many makes a command unknown, so that none is ever ignored.</summary>
    public static Command Read(PackBuffer buffer, scoped ReadOnlySpan<byte> head)
    {
        if (head.Length > MaxHeadBytes)
            return default;

        try
        {
            MessagePackReader reader = buffer.Open(head, out int fields);
            var kind = (CommandKind)reader.ReadInt32();
            return (kind, fields - 1) switch
            {
                (CommandKind.Publish or CommandKind.Unsubscribe, 1) => new() { Kind = kind, Name = buffer.ReadName(ref reader) },
                (CommandKind.Ack, 2) => new() { Kind = kind, Id = reader.ReadInt64(), OffsetLessNumber = reader.ReadInt64() },
                (CommandKind.Subscribe, 3) =>
                    new() { Kind = kind, Id = reader.ReadInt64(), Name = buffer.ReadName(ref reader), Durable = reader.ReadBoolean() },
                (CommandKind.Cancel, 1) => new() { Kind = kind, Id = reader.ReadInt64() },
                _ => default,
            };
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            return default;
        }
    }

    private static MessagePackWriter Begin(PackBuffer buffer, CommandKind kind, int fields)
    {
        MessagePackWriter writer = buffer.Begin(1 + fields);
        writer.Write((int)kind);
        return writer;
    }

    private static ReadOnlySpan<byte> Named(PackBuffer buffer, CommandKind kind, string name)
    {
        MessagePackWriter writer = Begin(buffer, kind, 1);
        writer.Write(name);
        return buffer.End(ref writer);
    }
}
