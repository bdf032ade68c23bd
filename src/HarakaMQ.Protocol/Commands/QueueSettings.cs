using MessagePack;

namespace HarakaMQ.Protocol.Commands;

/// <summary>What a queue is declared with. Declaring it again must give the same.</summary>
internal sealed record QueueSettings(bool Durable, bool Exclusive, bool AutoDelete)
{
    public const int Fields = 9;

    /// <summary>Only compared: every queue is stored and replicated alike.</summary>
    public bool Quorum { get; init; }

    public long? MessageTtlMs { get; init; }

    public long? MaxLength { get; init; }

    public long? DeliveryLimit { get; init; }

    public string? DeadLetterExchange { get; init; }

    public string? DeadLetterRoutingKey { get; init; }

    public static QueueSettings Read(PackBuffer buffer, ref MessagePackReader reader)
    {
        if (reader.ReadArrayHeader() != Fields)
            throw new MessagePackSerializationException("A queue has settings that this version does not know.");

        var settings = new QueueSettings(reader.ReadBoolean(), reader.ReadBoolean(), reader.ReadBoolean())
        {
            Quorum = reader.ReadBoolean(),
            MessageTtlMs = PackBuffer.ReadOptional(ref reader),
            MaxLength = PackBuffer.ReadOptional(ref reader),
            DeliveryLimit = PackBuffer.ReadOptional(ref reader),
            DeadLetterExchange = buffer.ReadOptionalText(ref reader),
            DeadLetterRoutingKey = buffer.ReadOptionalText(ref reader),
        };
        return settings is { MessageTtlMs: < 0 or > Limits.MaxTimeToLiveMs } or { MaxLength: < 0 } or { DeliveryLimit: < 0 }
            ? throw new MessagePackSerializationException("A queue's setting is out of range.")
            : settings;
    }

    /// <summary>Each setting under RabbitMQ's name for it.</summary>
    public (string Name, object? Value)[] Describe() =>
    [
        ("durable", Durable),
        ("auto_delete", AutoDelete),
        ("x-queue-type", Quorum ? "quorum" : "classic"),
        ("x-message-ttl", MessageTtlMs),
        ("x-max-length", MaxLength),
        ("x-delivery-limit", DeliveryLimit),
        ("x-dead-letter-exchange", DeadLetterExchange),
        ("x-dead-letter-routing-key", DeadLetterRoutingKey),
    ];

    public void Write(ref MessagePackWriter writer)
    {
        writer.WriteArrayHeader(Fields);
        writer.Write(Durable);
        writer.Write(Exclusive);
        writer.Write(AutoDelete);
        writer.Write(Quorum);
        PackBuffer.WriteOptional(ref writer, MessageTtlMs);
        PackBuffer.WriteOptional(ref writer, MaxLength);
        PackBuffer.WriteOptional(ref writer, DeliveryLimit);
        writer.Write(DeadLetterExchange);
        writer.Write(DeadLetterRoutingKey);
    }
}
