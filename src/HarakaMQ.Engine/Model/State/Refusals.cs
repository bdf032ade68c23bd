using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.State;

/// <summary>The refusals that several commands share. Each begins as RabbitMQ's does, and goes on to say what to do.</summary>
internal static class Refusals
{
    public static readonly Reply TooLarge =
        Reply.Refuse(ReplyCode.PreconditionFailed, "the message is larger than the limit of 16 MiB. Split it.");

    private static readonly Reply Padded =
        Reply.Refuse(ReplyCode.PreconditionFailed, "the command has bytes after its fields, or a body that it has no use for.");

    public static Reply For(RefusalReason reason) => reason switch
    {
        RefusalReason.TooLarge => TooLarge,
        RefusalReason.Padded => Padded,
        _ => Reply.UnknownCommand,
    };

    public static Reply NoQueue(string name) => Reply.Refuse(ReplyCode.NotFound, $"no queue '{Names.Show(name)}'. Declare it first.");

    public static Reply NoExchange(string name) => Reply.Refuse(ReplyCode.NotFound, $"no exchange '{Names.Show(name)}'. Declare it first.");

    public static Reply Internal(string exchange) =>
        Reply.Refuse(
            ReplyCode.AccessRefused, $"cannot publish to internal exchange '{Names.Show(exchange)}'. Publish to one that it is bound to.");

    public static Reply Full(string queue) =>
        Reply.Refuse(ReplyCode.QueueFull, $"queue '{Names.Show(queue)}' is at its length limit, and rejects publishes. Drain it.");

    public static Reply Locked(string queue) => Reply.Refuse(
        ReplyCode.ResourceLocked,
        $"cannot obtain exclusive access to locked queue '{queue}'. It is exclusive to another connection, or its exclusive flag differs.");

    public static Reply Forbidden(string? key, Rule lacking) =>
        Reply.Refuse(ReplyCode.AccessRefused, $"the access key '{key}' does not allow this. That takes a key issued with {lacking}.");

    public static Reply TooMany(string what, int limit) =>
        Reply.Refuse(ReplyCode.ResourceError, $"the limit of {limit} {what} is reached. Remove some.");
}
