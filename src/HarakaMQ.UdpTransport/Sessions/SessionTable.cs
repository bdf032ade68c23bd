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

    /// <summary>Its place among the unconfirmed sessions, or among those of its key.</summary>
    public LinkedListNode<SessionEntry>? GroupNode { get; set; }
}

/// <summary>
/// Finds sessions by either id, and bounds them in groups that cannot crowd each other out: the unconfirmed ones, and each key's. In
/// a group that is full the oldest is evicted, and its dialer opens another if it is still there.
/// </summary>
internal sealed class SessionTable
{
    public const int MaxSessions = 50_000;
    public const int MaxUnconfirmed = 2048;
    public const int MaxPerKey = 1024;

    private readonly Dictionary<ulong, SessionEntry> _byInitialId = [];
    private readonly Dictionary<ulong, SessionEntry> _bySessionId = [];
    private readonly Dictionary<string, LinkedList<SessionEntry>> _byKey = [];
    private readonly LinkedList<SessionEntry> _unconfirmed = new();

    public Dictionary<ulong, SessionEntry>.ValueCollection All => _bySessionId.Values;

    public bool IsFull => _bySessionId.Count - _unconfirmed.Count >= MaxSessions;

    public SessionEntry? Find(ulong sessionId) => _bySessionId.GetValueOrDefault(sessionId);

    public SessionEntry? Find(in PacketHeader header) =>
        header.Kind == PacketKind.Initial ? _byInitialId.GetValueOrDefault(header.InitialId) : Find(header.SessionId);

    /// <summary>Returns the session that must be closed to make room, if any.</summary>
    public SessionEntry? Add(SessionEntry entry)
    {
        _bySessionId[entry.Session.SessionId] = _byInitialId[entry.Session.InitialId] = entry;
        entry.GroupNode = _unconfirmed.AddLast(entry);
        return _unconfirmed.Count > MaxUnconfirmed ? _unconfirmed.First!.Value : null;
    }

    /// <summary>Moves a newly confirmed session to its key's group. Returns the one that must be closed to make room, if any.</summary>
    public SessionEntry? Promote(SessionEntry entry)
    {
        if (entry.GroupNode?.List != _unconfirmed || !entry.Session.IsConfirmed)
            return null;

        _unconfirmed.Remove(entry.GroupNode);
        if (entry.Session.Caller?.Name is not { } key)
            return null;

        LinkedList<SessionEntry> group = _byKey.TryGetValue(key, out LinkedList<SessionEntry>? known) ? known : _byKey[key] = new();
        group.AddLast(entry.GroupNode);
        return group.Count > MaxPerKey ? group.First!.Value : null;
    }

    public void Remove(SessionEntry entry)
    {
        _bySessionId.Remove(entry.Session.SessionId);
        _byInitialId.Remove(entry.Session.InitialId);
        LinkedList<SessionEntry>? group = entry.GroupNode?.List;
        group?.Remove(entry.GroupNode!);
        if (group is { Count: 0 } && group != _unconfirmed)
            _byKey.Remove(entry.Session.Caller!.Name!);
    }
}
