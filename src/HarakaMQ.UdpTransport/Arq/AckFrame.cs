using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Packets;

namespace HarakaMQ.UdpTransport.Arq;

/// <summary>The ranges of packet numbers that have arrived, in descending order, much as in RFC 9000 section 19.3.</summary>
internal static class AckFrame
{
    public const int MaxRanges = 32;

    public static void Write(ref WireWriter writer, RangeSet received, TimeSpan delay)
    {
        Invariant.Assert(received.Count is > 0 and <= MaxRanges, "An ack frame has at least one range, and no more than its reader takes.");
        writer.WriteByte(Frame.Tag(FrameType.Ack));
        Span<byte> length = writer.Reserve(1);
        int start = writer.Length;
        writer.WriteVarint((long)delay.TotalMicroseconds);
        for (int index = received.Count - 1; index >= 0; index--)
        {
            bool isFirst = index == received.Count - 1;
            long endOrGap = isFirst ? received[index].End : received[index + 1].Start - received[index].End;
            Invariant.Assert(endOrGap > 0 && received[index].Length > 0, "Ack ranges are not empty, descend and do not touch.");
            writer.WriteVarint(endOrGap);
            writer.WriteVarint(received[index].Length);
        }

        Invariant.Assert(writer.Length - start <= byte.MaxValue, "An ack frame's length fits its one byte.");
        length[0] = (byte)(writer.Length - start);
    }

    /// <summary>Fills <paramref name="ranges"/>, in descending order, and returns their count: zero if the frame is malformed.</summary>
    public static int Read(ReadOnlySpan<byte> frame, Span<Interval> ranges, out TimeSpan delay)
    {
        var reader = new WireReader(frame);
        delay = TimeSpan.FromMicroseconds(Math.Min(reader.ReadVarint(), int.MaxValue));
        int count = 0;
        for (; !reader.Rest.IsEmpty && count < ranges.Length; count++)
        {
            long end = count == 0 ? reader.ReadVarint() : ranges[count - 1].Start - reader.ReadVarint();
            ranges[count] = new Interval(end - reader.ReadVarint(), end);
            if (ranges[count].Start < 0)
                return 0;
        }

        return reader.Failed ? 0 : count;
    }
}
