namespace HarakaMQ.UdpTransport;

/// <summary>A session's independent, ordered channels, most urgent first. None waits behind a later one.</summary>
internal enum Lane
{
    Urgent = 0,
    Control = 1,
    Bulk = 2,
}

internal static class Lanes
{
    public const int Count = 3;

    /// <summary>How far a sender may run ahead of what the other end has read, and how much it buffers itself.</summary>
    public const int WindowBytes = 512 * 1024;

    /// <summary>A 16 MiB body with room for its headers.</summary>
    public const int MaxMessageBytes = (16 * 1024 * 1024) + (128 * 1024);
}
