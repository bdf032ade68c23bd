namespace HarakaMQ.Client;

#pragma warning disable CS1591 // RabbitMQ's names and values.

/// <summary>The names of the queue arguments that are supported.</summary>
public static class Headers
{
    public const string XDeadLetterExchange = "x-dead-letter-exchange";
    public const string XDeadLetterRoutingKey = "x-dead-letter-routing-key";
    public const string XDeliveryLimit = "x-delivery-limit";
    public const string XMaxLength = "x-max-length";
    public const string XMessageTTL = "x-message-ttl";
    public const string XOverflow = "x-overflow";
    public const string XQueueType = "x-queue-type";
}
