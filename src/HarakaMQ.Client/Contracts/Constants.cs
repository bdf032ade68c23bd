namespace HarakaMQ.Client;

#pragma warning disable CS1591 // RabbitMQ's names and values.

/// <summary>The reply codes that HarakaMQ uses.</summary>
public static class Constants
{
    public const int ReplySuccess = 200;
    public const int ContentTooLarge = 311;
    public const int NoRoute = 312;
    public const int ConnectionForced = 320;
    public const int AccessRefused = 403;
    public const int NotFound = 404;
    public const int ResourceLocked = 405;
    public const int PreconditionFailed = 406;
    public const int FrameError = 501;
    public const int SyntaxError = 502;
    public const int CommandInvalid = 503;
    public const int ChannelError = 504;
    public const int UnexpectedFrame = 505;
    public const int ResourceError = 506;
    public const int NotAllowed = 530;
    public const int NotImplemented = 540;
    public const int InternalError = 541;

    /// <summary>
    /// The header in which a program may put a message's sequence number. HarakaMQ matches returns without it, and never adds it.
    /// </summary>
    public const string PublishSequenceNumberHeader = "x-dotnet-pub-seq-no";
}
