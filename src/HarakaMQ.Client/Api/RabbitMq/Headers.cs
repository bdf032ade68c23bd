namespace HarakaMQ.Client;

#pragma warning disable CS1591 // RabbitMQ's names and values.

/// <summary>The names of the arguments that are supported.</summary>
public static class Headers
{
    public const string AlternateExchange = "alternate-exchange";
    public const string XDeadLetterExchange = "x-dead-letter-exchange";
    public const string XDeadLetterRoutingKey = "x-dead-letter-routing-key";
    public const string XDeliveryLimit = "x-delivery-limit";
    public const string XExpires = "x-expires";
    public const string XMaxLength = "x-max-length";
    public const string XMaxLengthInBytes = "x-max-length-bytes";
    public const string XMaxPriority = "x-max-priority";
    public const string XMessageTTL = "x-message-ttl";
    public const string XOverflow = "x-overflow";
    public const string XPriority = "x-priority";
    public const string XQueueMode = "x-queue-mode";
    public const string XQueueType = "x-queue-type";
    public const string XQuorumInitialGroupSize = "x-quorum-initial-group-size";
    public const string XSingleActiveConsumer = "x-single-active-consumer";
}
