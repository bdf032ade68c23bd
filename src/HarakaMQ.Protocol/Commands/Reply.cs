namespace HarakaMQ.Protocol.Commands;

/// <summary>The reply codes of AMQP that a broker gives. RabbitMQ programs test for them.</summary>
internal enum ReplyCode : ushort
{
    Success = 200,
    NoRoute = 312,
    AccessRefused = 403,
    NotFound = 404,
    ResourceLocked = 405,
    PreconditionFailed = 406,
    ResourceError = 506,
    NotAllowed = 530,
    NotImplemented = 540,
}

/// <summary>What came of a command, when there is more to say than its confirm.</summary>
internal sealed record Reply(ReplyCode Code, string Text = "", long Messages = 0, int Consumers = 0)
{
    public static readonly Reply Success = new(ReplyCode.Success);
    public static readonly Reply NoRoute = new(ReplyCode.NoRoute, "NO_ROUTE");
    public static readonly Reply UnknownCommand = Refuse(
        ReplyCode.NotImplemented, "the broker does not know the command. Upgrade the broker.");

    /// <summary>Whether the command did nothing but use up its number.</summary>
    public bool IsRefusal => Code is not (ReplyCode.Success or ReplyCode.NoRoute);

    /// <summary>The text starts with the code's name, as RabbitMQ's does.</summary>
    public static Reply Refuse(ReplyCode code, string why) =>
        new(
            code,
            string.Concat(
                code.ToString().Select(
                    (letter, index) => (index > 0 && char.IsUpper(letter) ? "_" : "") + char.ToUpperInvariant(letter))) + " - " + why);
}
