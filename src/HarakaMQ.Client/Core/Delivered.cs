using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Client.Core;

/// <summary>The decoded envelope, which the messages of one series in a bundle share.</summary>
internal sealed record MessageMetadata(string Exchange, string RoutingKey, byte[] Properties)
{
    /// <summary>What has not changed since <paramref name="last"/> is shared with it.</summary>
    public static MessageMetadata Read(PackBuffer buffer, ReadOnlySpan<byte> head, MessageMetadata? last = null)
    {
        EnvelopeView.TryRead(buffer, head, out EnvelopeView envelope);
        string exchange = Reuse(last?.Exchange, envelope.Exchange);
        string routingKey = Reuse(last?.RoutingKey, envelope.RoutingKey);
        return last?.RoutingKey == routingKey && last.Exchange == exchange && envelope.Properties.SequenceEqual(last.Properties)
            ? last
            : new MessageMetadata(exchange, routingKey, envelope.Properties.ToArray());
    }

    private static string Reuse(string? known, ReadOnlySpan<char> name) =>
        known is not null && name.SequenceEqual(known) ? known : name.ToString();
}

/// <summary>Names a delivery, for its ack or nack.</summary>
internal readonly record struct Receipt(long Queue, long Offset, int DeliveryCount, int Bytes);

/// <summary>A message on its way to the app.</summary>
internal readonly record struct Delivered(
    MessageMetadata Metadata, ReadOnlyMemory<byte> Body, Receipt Receipt, bool Retained, byte[]? History, Instant ExpiresAt)
{
    public bool Redelivered => Receipt.DeliveryCount > 1;

    // A parked message that an operator has put back is new to its queue, but not to its handler.
    private bool WasRejected => History is not null && DeadLetterHistory.Read(History)?.Deaths[0].Reason == Death.Rejected;

    public Message ToMessage(bool isTentative = false) =>
        new(Metadata.RoutingKey, Body, Redelivered || WasRejected, Retained) { Tentative = isTentative };
}
