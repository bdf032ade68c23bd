using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Packets;

namespace HarakaMQ.UdpTransport.Sessions;

/// <summary>A listener's session, with what the listener keeps about it.</summary>
internal sealed class SessionEntry(Session session, ISessionHandler handler)
{
    public Session Session { get; } = session;

    public ISessionHandler Handler { get; set; } = handler;

    public Instant TimerAt { get; set; } = Instant.Never;

    /// <summary>Whether it waits for its handler to receive.</summary>
    public bool IsUnread { get; set; }

    /// <summary>Whether it waits for its turn to send.</summary>
    public bool IsReady { get; set; }

    public bool IsClosed { get; set; }

    /// <summary>Its place among the unproven sessions, or among those of its key.</summary>
    public LinkedListNode<SessionEntry>? Place { get; set; }
}

/// <summary>
/// Finds sessions by either id, and bounds them in groups that cannot crowd each other out: the unproven ones, and each key's. In a
/// group that is full the oldest gives way, and its dialer opens another if it is still there.
/// </summary>
internal sealed class SessionTable
{
    public const int MaxSessions = 50_000;
    public const int MaxUnconfirmed = 2048;
    public const int MaxPerKey = 1024;

    private readonly Dictionary<ulong, SessionEntry> _byOpeningId = [];
    private readonly Dictionary<ulong, SessionEntry> _bySessionId = [];
    private readonly Dictionary<string, LinkedList<SessionEntry>> _byKey = [];
    private readonly LinkedList<SessionEntry> _unproven = new();

    public Dictionary<ulong, SessionEntry>.ValueCollection All => _bySessionId.Values;

    public bool IsFull => _bySessionId.Count - _unproven.Count >= MaxSessions;

    public SessionEntry? Find(ulong sessionId) => _bySessionId.GetValueOrDefault(sessionId);

    public SessionEntry? Find(in PacketHeader header) =>
        header.Kind == PacketKind.Initial ? _byOpeningId.GetValueOrDefault(header.InitialId) : Find(header.SessionId);

    /// <summary>Returns the session that must be closed to make room, if any.</summary>
    public SessionEntry? Add(SessionEntry entry)
    {
        _bySessionId[entry.Session.SessionId] = _byOpeningId[entry.Session.InitialId] = entry;
        entry.Place = _unproven.AddLast(entry);
        return _unproven.Count > MaxUnconfirmed ? _unproven.First!.Value : null;
    }

    /// <summary>Moves a session on if it has just been proven. Returns the one that must be closed to make room, if any.</summary>
    public SessionEntry? Promote(SessionEntry entry)
    {
        if (entry.Place?.List != _unproven || !entry.Session.IsConfirmed)
            return null;

        _unproven.Remove(entry.Place);
        if (entry.Session.Caller?.Name is not { } key)
            return null;

        LinkedList<SessionEntry> group = _byKey.TryGetValue(key, out LinkedList<SessionEntry>? known) ? known : _byKey[key] = new();
        group.AddLast(entry.Place);
        return group.Count > MaxPerKey ? group.First!.Value : null;
    }

    public void Remove(SessionEntry entry)
    {
        _bySessionId.Remove(entry.Session.SessionId);
        _byOpeningId.Remove(entry.Session.InitialId);
        LinkedList<SessionEntry>? group = entry.Place?.List;
        group?.Remove(entry.Place!);
        if (group is { Count: 0 } && group != _unproven)
            _byKey.Remove(entry.Session.Caller!.Name!);
    }
}
