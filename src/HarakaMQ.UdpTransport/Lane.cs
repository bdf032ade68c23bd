namespace HarakaMQ.UdpTransport;

/// <summary>A session's three ordered streams, by priority. A loss or a backlog in one does not hold up the others.</summary>
internal enum Lane
{
    Urgent = 0,
    Control = 1,
    Bulk = 2,
}

internal static class Lanes
{
    public const int Count = 3;

    /// <summary>A lane's first flow control window: how far a sender may run ahead of the reader, and how much it buffers itself.</summary>
    public const int WindowBytes = 512 * 1024;

    /// <summary>The bulk lane's largest window: twice what 320 Mbit/s carry in 100 ms, since a loss holds a round trip back.</summary>
    public const int MaxWindowBytes = 8 * 1024 * 1024;

    /// <summary>A 16 MiB body with room for its headers.</summary>
    public const int MaxMessageBytes = (16 * 1024 * 1024) + (128 * 1024);
}
