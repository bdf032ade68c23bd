namespace HarakaMQ.Client;

#pragma warning disable CS1591 // RabbitMQ's names and values.

/// <summary>The types of exchange.</summary>
public static class ExchangeType
{
    public const string Direct = "direct";
    public const string Fanout = "fanout";
    public const string Topic = "topic";

    /// <summary>Not supported: declaring one is refused.</summary>
    public const string Headers = "headers";
}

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

/// <summary>The reply codes that HarakaMQ uses.</summary>
public static class Constants
{
    public const int ReplySuccess = 200;
    public const int NoRoute = 312;
    public const int ConnectionForced = 320;
    public const int AccessRefused = 403;
    public const int NotFound = 404;
    public const int ResourceLocked = 405;
    public const int PreconditionFailed = 406;
    public const int ResourceError = 506;
    public const int NotAllowed = 530;
    public const int NotImplemented = 540;
    public const int InternalError = 541;

    /// <summary>
    /// The header in which a program may put a message's sequence number. HarakaMQ matches returns without it, and never adds it.
    /// </summary>
    public const string PublishSequenceNumberHeader = "x-dotnet-pub-seq-no";
}
