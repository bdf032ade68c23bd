using HarakaMQ.Client.Events;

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

/// <summary>Something that the runtime turns into an event of the connection.</summary>
internal readonly record struct ClientEvent(ClientEventKind Kind, string Text = "", WarningKind Warning = default);
