namespace HarakaMQ.Storage.Log;

/// <param name="SegmentBytes">The size at which a segment is closed. A larger record still goes in whole.</param>
/// <param name="Mapped">Whether the last segment is preallocated and memory-mapped, so that an append makes no system call.</param>
/// <param name="Cache">Is given each record as it is appended.</param>
internal sealed record LogOptions(int SegmentBytes, bool Mapped = false, RecordCache? Cache = null)
{
    /// <summary>Whether opening drops all from the position that it is given, for a log that its owner writes again from there.</summary>
    public bool EndsAtStart { get; init; }

    /// <summary>For a replica of another log, whose segments end where the original's do.</summary>
    public static readonly LogOptions Copy = new(int.MaxValue);
}

/// <summary>Receives one record. The payload is valid during the call only.</summary>
internal delegate void RecordVisitor(long position, ReadOnlySpan<byte> payload);
