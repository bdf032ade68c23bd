using HarakaMQ.Client.Core.GuaranteedDelivery;
using HarakaMQ.Protocol;
using HarakaMQ.UdpTransport.Packets;

namespace HarakaMQ.Client.Core;

/// <summary>Status codes, rejections and warnings, in words for the user.</summary>
internal static class Explanations
{
    public const string StateReset =
        "The broker had forgotten this client or one of its subscriptions: it was silent past ClientValidity, the broker lost its data, "
        + "or an operator deleted the subscription. What waited there is gone. It subscribes again, and sends what is unconfirmed.";

    public const string LeaseExpired =
        "The broker heard nothing for too long and ended this client's subscriptions and exclusive or auto-delete queues. "
        + "They are restored, without the messages in between. Set a ClientId, or use a lasting queue, to have messages wait.";

    public const string Isolated =
        "The broker is cut off from its cluster's majority. It stores publishes as tentative, and confirms them when it rejoins.";

    public const string Expired = "message(s) passed their ValidFor on this device, and were given up.";
    public const string NotTaken = "at-most-once message(s) were dropped, because no broker took them in time.";
    public const string NotRead = "at-most-once message(s) were dropped, because their subscription is read too slowly.";
    public const string NoAtMostOnce = "at-most-once message(s) were dropped, because the broker is of release 1. Upgrade it.";

    public static string NeedsVersion2(string what) =>
        $"the broker is too old for {what}. "
        + "That takes a later release than the first, and a cluster must have had all its members up on it.";

    public static string AtOwnLimit(string queue) =>
        $"The queue '{Names.Show(queue)}' is at its MaxBytes. This client publishes to it, and waits until it is drained or purged.";

    public static string FateOfRefused(Outbox outbox) => outbox.Keeper is null
        ? "Refused messages are discarded."
        : "Refused messages stay in the outbox. They are sent again under another access key, with RefusedMode.Resend, "
            + $"or by 'haraka flush' with --data '{outbox.Folder}'.";

    public static string Unread(string filter, long waiting) =>
        $"This client still has a subscription to '{Names.Show(filter)}' from an earlier run, and does not read it. It holds {waiting} "
        + "message(s) and goes on collecting. Read it, or end it with UnsubscribeAsync or 'haraka sub --unsubscribe'.";

    /// <summary>Null if earlier runs left no refused messages.</summary>
    public static string? OfRefusedAtOpening(Outbox outbox) => outbox switch
    {
        { Discarded: > 0 } => $"Discarded {outbox.Discarded} message(s) that a broker had refused.",
        { Resent: > 0, Refused.Count: 0 } => $"Sending {outbox.Resent} message(s) again that a broker had refused.",
        { Refused.Count: > 0 } =>
            $"A broker refused {outbox.Refused.Count} message(s) of earlier runs: {outbox.Refused.Reason} {FateOfRefused(outbox)} "
            + "'haraka flush --discard-refused' and RefusedMode.Discard give them up.",
        _ => null,
    };

    public static string Dropped(long count) =>
        $"The outbox was full, and its oldest {count} message(s) were dropped. Those that were on their way already may still arrive.";

    public static string Missed(long count) => $"A tentative subscription was read too slowly, and missed {count} message(s).";

    public static string WillPublished(string topic) =>
        $"The broker heard nothing for too long and published this client's will to '{topic}'. Publish there again if that is now wrong.";

    public static string Superseded(string clientId) =>
        $"A newer client has connected with the id '{clientId}', so this one has stopped. Give each client its own id and folder.";

    public static string Revoked(string? key) =>
        $"The access key '{key}' has been revoked, so this client has stopped. What it had not sent stays in its outbox.";

    public static string Of(RejectReason reason) => reason switch
    {
        RejectReason.KeyNeeded =>
            "The broker needs an access key. Get one with 'haraka key issue', and give it as AccessKey, --key or HARAKA_KEY.",
        RejectReason.UnknownKey =>
            "The broker does not know this access key: it is for another broker, or its secret was retired. Issue a new one.",
        RejectReason.NoSecret =>
            "The broker has no secret, and a client with an access key never sends unencrypted. Set its SecretFile, or drop the key.",
        RejectReason.OtherVersion => "The broker speaks another version of the protocol. Upgrade whichever of the two is older.",
        _ => "The broker turns this client away. It may be of another version.",
    };

    public static string Of(StatusCode code, string? fullQueue) => code switch
    {
        StatusCode.DiskLimit or StatusCode.DiskFull when fullQueue == Names.Retained =>
            "Retained values fill their share of the broker's disk. This client adds to them, and waits until some are cleared or expire.",
        StatusCode.DiskLimit or StatusCode.DiskFull when fullQueue is not null =>
            $"The queue '{Names.Show(fullQueue)}' fills its share of "
            + (code == StatusCode.DiskLimit ? "the broker's MaxDiskBytes" : "the broker's disk, which is nearly full")
            + ". This client publishes to it, and waits until it is drained, purged or deleted.",
        StatusCode.DiskLimit =>
            "The broker's log has reached MaxDiskBytes. Publishes wait until subscribers drain it, or the limit is raised.",
        StatusCode.DiskFull => "The broker's disk is nearly full, or those of other members are. Publishes wait until there is room.",
        StatusCode.TooManyClients =>
            "The broker remembers as many clients as it can, in all or of this key. This one waits until others are forgotten.",
        _ => "The broker is not taking publishes.",
    };
}
