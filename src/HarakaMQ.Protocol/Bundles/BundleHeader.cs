using HarakaMQ.Primitives;

namespace HarakaMQ.Protocol.Bundles;

/// <summary>Places a bundle in its stream. Every bundle stands alone, so a stream can continue on any session or broker.</summary>
/// <param name="Run">The run that saved the commands.</param>
/// <param name="First">The number of the first command, counted from 1 in each run.</param>
/// <param name="Confirmed">The number through which the sender has seen this run confirmed, results included.</param>
/// <param name="IsAhead">Whether the sender may yet go back to earlier runs, because it has not stored that they are confirmed.</param>
/// <param name="HasDropped">Whether the sender gave up some of those that it counts as confirmed, so that a gap is no sign of loss.</param>
internal readonly record struct BundleHeader(ulong Run, long First, long Confirmed, bool IsAhead = false, bool HasDropped = false)
{
    public const int MaxBytes = sizeof(ulong) + (2 * WireWriter.MaxVarintBytes);

    /// <summary>The most commands that may be sent and unconfirmed. This also bounds the results that a broker keeps.</summary>
    public const int MaxUnconfirmed = 128 * 1024;

    /// <summary>The most runs in a row that may be sent ahead. This bounds the runs that a broker remembers.</summary>
    public const int MaxRunsAhead = 255;

    public static BundleHeader Read(ref WireReader reader)
    {
        ulong run = reader.ReadUInt64();
        long confirmed = reader.ReadVarint();
        long rest = reader.ReadVarint();
        return new BundleHeader(run, confirmed + 1 + (rest >> 2), confirmed, IsAhead: (rest & 1) != 0, HasDropped: (rest & 2) != 0);
    }

    public void Write(ref WireWriter writer)
    {
        writer.WriteUInt64(Run);
        writer.WriteVarint(Confirmed);
        writer.WriteVarint(((First - Confirmed - 1) << 2) | (HasDropped ? 2L : 0) | (IsAhead ? 1L : 0));
    }
}
