using MessagePack;

namespace HarakaMQ.Protocol.Commands;

/// <summary>What a queue at its length limit does with one more message.</summary>
internal enum Overflow
{
    DropHead = 0,
    RejectPublish = 1,
    RejectPublishDlx = 2,
}

/// <summary>What a queue is declared with. Declaring it again must give the same.</summary>
internal sealed record QueueSettings(bool Durable, bool Exclusive, bool AutoDelete)
{
    public const int Fields = 14;

    private const int FieldsOfVersion1 = 9;

    /// <summary>Only compared: every queue is stored and replicated alike.</summary>
    public bool Quorum { get; init; }

    public long? MessageTtlMs { get; init; }

    public long? MaxLength { get; init; }

    public long? DeliveryLimit { get; init; }

    public string? DeadLetterExchange { get; init; }

    public string? DeadLetterRoutingKey { get; init; }

    /// <summary>How long it may go without a consumer, a get or a declaration.</summary>
    public long? ExpiresMs { get; init; }

    /// <summary>For the bodies of its ready messages.</summary>
    public long? MaxLengthBytes { get; init; }

    public Overflow Overflow { get; init; }

    public bool SingleActiveConsumer { get; init; }

    public int MaxPriority { get; init; }

    /// <summary>Whether it must look at each message that it is given, for its size, its priority or to turn it away.</summary>
    public bool InspectsMessages => MaxLengthBytes is not null || Overflow != Overflow.DropHead || MaxPriority > 0;

    public bool NeedsVersion2 => InspectsMessages || ExpiresMs is not null || SingleActiveConsumer;

    public static QueueSettings Read(PackBuffer buffer, ref MessagePackReader reader)
    {
        int fields = reader.ReadArrayHeader();
        if (fields is not (FieldsOfVersion1 or Fields))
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
        settings = fields == FieldsOfVersion1 ? settings : settings with
        {
            ExpiresMs = PackBuffer.ReadOptional(ref reader),
            MaxLengthBytes = PackBuffer.ReadOptional(ref reader),
            Overflow = (Overflow)reader.ReadByte(),
            SingleActiveConsumer = reader.ReadBoolean(),
            MaxPriority = reader.ReadByte(),
        };
        return settings is { MessageTtlMs: < 0 or > Limits.MaxTimeToLiveMs } or { MaxLength: < 0 } or { DeliveryLimit: < 0 }
            or { ExpiresMs: < 1 or > Limits.MaxTimeToLiveMs } or { MaxLengthBytes: < 0 } or { Overflow: > Overflow.RejectPublishDlx }
            || settings.NeedsVersion2 != (fields == Fields)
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
        ("x-expires", ExpiresMs),
        ("x-max-length-bytes", MaxLengthBytes),
        ("x-overflow",
            Overflow switch { Overflow.DropHead => null, Overflow.RejectPublish => "reject-publish", _ => "reject-publish-dlx" }),
        ("x-single-active-consumer", SingleActiveConsumer),
        ("x-max-priority", MaxPriority == 0 ? null : MaxPriority),
    ];

    public void Write(ref MessagePackWriter writer)
    {
        writer.WriteArrayHeader(NeedsVersion2 ? Fields : FieldsOfVersion1);
        writer.Write(Durable);
        writer.Write(Exclusive);
        writer.Write(AutoDelete);
        writer.Write(Quorum);
        PackBuffer.WriteOptional(ref writer, MessageTtlMs);
        PackBuffer.WriteOptional(ref writer, MaxLength);
        PackBuffer.WriteOptional(ref writer, DeliveryLimit);
        writer.Write(DeadLetterExchange);
        writer.Write(DeadLetterRoutingKey);
        if (!NeedsVersion2)
            return;

        PackBuffer.WriteOptional(ref writer, ExpiresMs);
        PackBuffer.WriteOptional(ref writer, MaxLengthBytes);
        writer.Write((int)Overflow);
        writer.Write(SingleActiveConsumer);
        writer.Write(MaxPriority);
    }
}
