using HarakaMQ.Protocol;

namespace HarakaMQ.Client.Core;

/// <summary>The broker's verdicts, in words for the user.</summary>
internal static class Explanations
{
    public const string StateReset =
        "The broker had forgotten this client: it was silent past ClientValidity, or the broker lost its data. "
        + "The outbox is being sent again, and messages that waited for this client are gone.";

    public const string SubscriptionsLapsed =
        "The broker heard nothing for too long and ended this client's subscriptions. They are restored, without the messages in between. "
        + "Set a ClientId to have messages wait.";

    public static string Superseded(string clientId) =>
        $"A newer client has connected with the id '{clientId}', so this one has stopped. Give each client its own id and folder.";

    public static string Of(Verdict verdict) => verdict switch
    {
        Verdict.DiskLimit => "The broker's log has reached MaxDiskBytes. Publishes wait until subscribers drain it, or the limit is raised.",
        Verdict.DiskFull => "The broker's disk is nearly full. Publishes wait until there is room.",
        Verdict.TooManyClients => "The broker remembers as many clients as it can. This one waits until others are forgotten.",
        _ => "The broker is not taking publishes.",
    };

    public static string Of(Refusal refusal) =>
        $"The broker refused {refusal.Count} {(refusal.Stream == StreamKind.Publishes ? "message(s)" : "subscription command(s)")}: "
        + refusal.Reason switch
        {
            RefusalReason.TooManySubscriptions => $"a client may have {Limits.MaxSubscriptionsPerClient} subscriptions. Unsubscribe from some.",
            RefusalReason.BadName => "the topic or filter is not valid.",
            _ => "it does not know the command. Upgrade the broker.",
        };
}
