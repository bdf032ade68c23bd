using HarakaMQ.Client.Events;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Client.Core;

internal enum ClientEventKind
{
    Online,
    Offline,
    Blocked,
    Unblocked,
    Warning,
    Superseded,
    Revoked,

    /// <summary>A tentative subscription was refused.</summary>
    Refused,
}

/// <summary>Something that the app should hear of.</summary>
internal readonly record struct ClientEvent(ClientEventKind Kind, string Text = "", WarningKind Warning = default);

/// <summary>A mandatory message that no queue took, read back from the outbox.</summary>
internal sealed record ReturnedMessage(MessageMetadata Metadata, byte[] Body);

/// <summary>An outcome that the client sees for the first time, with the messages if it returns some.</summary>
internal sealed record ResultReport(CommandResult Result, IReadOnlyList<ReturnedMessage> Returned);
