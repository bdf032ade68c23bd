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
}

/// <summary>Something that the app should hear of.</summary>
internal readonly record struct ClientEvent(ClientEventKind Kind, string Text = "", WarningKind Warning = default);
