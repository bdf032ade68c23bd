using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Client.Core;

/// <summary>The decoded envelope, which the messages of one series in a bundle share.</summary>
internal sealed record MessageMetadata(string Exchange, string RoutingKey, byte[] Properties)
{
    public bool HasDeadline { get; init; }

    /// <summary>What has not changed since <paramref name="last"/> is shared with it.</summary>
    public static MessageMetadata Read(PackBuffer buffer, ReadOnlySpan<byte> head, MessageMetadata? last = null)
    {
        EnvelopeView.TryRead(buffer, head, out EnvelopeView envelope);
        string exchange = Reuse(last?.Exchange, envelope.Exchange);
        string routingKey = Reuse(last?.RoutingKey, envelope.RoutingKey);
        bool hasDeadline = envelope.Deadline != 0;
        bool isSame = last?.RoutingKey == routingKey && last.Exchange == exchange && last.HasDeadline == hasDeadline;
        return isSame && envelope.Properties.SequenceEqual(last!.Properties)
            ? last
            : new MessageMetadata(exchange, routingKey, envelope.Properties.ToArray()) { HasDeadline = hasDeadline };
    }

    private static string Reuse(string? known, ReadOnlySpan<char> name) =>
        known is not null && name.SequenceEqual(known) ? known : name.ToString();
}

/// <summary>Names a delivery, for its ack or nack.</summary>
internal readonly record struct Receipt(long Queue, long Offset, int DeliveryCount, int Bytes)
{
    /// <summary>False for a tentative or an at-most-once message, which no queue holds.</summary>
    public bool NeedsSettling => Queue != 0;
}

/// <summary>A message on its way to the app.</summary>
internal readonly record struct Delivered(
    MessageMetadata Metadata, ReadOnlyMemory<byte> Body, Receipt Receipt, bool Retained, byte[]? History, Instant ExpiresAt,
    MessageOrigin Origin)
{
    /// <summary>The consumer id under which it came.</summary>
    public long Consumer { get; init; }

    public bool Redelivered => Receipt.DeliveryCount > 1;

    // A parked message that an operator has put back is new to its queue, but not to its handler.
    private bool WasRejected => History is not null && DeadLetterHistory.Read(History)?.Deaths[0].Reason == Death.Rejected;

    public Message ToMessage(bool isTentative = false, bool isRetry = false) =>
        new(Metadata.RoutingKey, Body, isRetry || Redelivered || WasRejected, Retained)
        {
            Tentative = isTentative,
            Origin = Origin,
            Properties = Metadata.Properties,
            IsAtMostOnce = !Receipt.NeedsSettling,
        };
}
