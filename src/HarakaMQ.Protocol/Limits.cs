namespace HarakaMQ.Protocol;

/// <summary>The limits that both ends enforce.</summary>
internal static class Limits
{
    public const int DefaultPort = 11100;
    public const int MaxMessageBytes = 16 * 1024 * 1024;
    public const int MaxAtMostOnceBytes = 128 * 1024;
    public const int MaxNameBytes = 255;
    public const int MaxSubscriptionsPerClient = 4096;
    public const int MaxConsumersPerClient = 65_536;
    public const int MaxWatchesPerClient = 64;
    public const int MaxClientsPerKey = 4096;
    public const int MaxRevokedKeys = 100_000;
    public const int MaxUsers = 100_000;
    public const int MaxMqttClientIdBytes = 180;
    public const int MaxHistories = 1024;
    public const int MaxMembers = 16;
    public const int MaxHeaderBytes = 64 * 1024;
    public const int MaxHeaderDepth = 16;

    /// <summary>The headers, and room for every other property at its longest.</summary>
    public const int MaxPropertiesBytes = MaxHeaderBytes + 4096;

    /// <summary>Ten years, as in RabbitMQ.</summary>
    public const long MaxTimeToLiveMs = 315_360_000_000;

    /// <summary>How many unacknowledged messages a subscription may have been sent.</summary>
    public const int PrefetchMessages = 32 * 1024;

    /// <summary>The bytes of unacknowledged messages past which a subscription is sent no more.</summary>
    public const int PrefetchBytes = 4 * 1024 * 1024;
}
