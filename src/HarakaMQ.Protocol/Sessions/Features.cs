namespace HarakaMQ.Protocol.Sessions;

/// <summary>
/// What a session may use beyond release 1's protocol. A <see cref="Hello"/> has the client's bits, and each
/// <see cref="SessionStatus"/> those that the broker has too. Unknown bits are ignored, and no field means none.
/// </summary>
[Flags]
internal enum Features : ulong
{
    None = 0,

    /// <summary>The client understands <see cref="StatusCode.Reconnect"/>.</summary>
    Reconnect = 1,

    /// <summary>The client answers <see cref="ResultsKept"/>.</summary>
    KeepsRefused = 2,

    /// <summary>A parked message says why. A broker has this only from format version 2.</summary>
    ParkReason = 4,

    /// <summary>Deliveries say where and when each message was published.</summary>
    Origins = 8,

    /// <summary>The broker takes and delivers at-most-once messages.</summary>
    AtMostOnce = 16,

    /// <summary>The client wants the broker's clock, for deadlines. It asks only once it needs it, since that costs bytes.</summary>
    Clock = 32,

    /// <summary>All that this release has.</summary>
    Supported = Reconnect | KeepsRefused | ParkReason | Origins | AtMostOnce | Clock,
}
