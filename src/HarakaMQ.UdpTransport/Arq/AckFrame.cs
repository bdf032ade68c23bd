using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Packets;

namespace HarakaMQ.UdpTransport.Arq;

/// <summary>The packet numbers that have arrived, newest range first. The gaps between them are the resend request.</summary>
internal static class AckFrame
{
    public const int MaxRanges = 32;

    public static void Write(ref WireWriter writer, RangeSet received, TimeSpan delay)
    {
        writer.WriteByte(Frame.Tag(FrameType.Ack));
        Span<byte> length = writer.Reserve(1);
        int start = writer.Length;
        writer.WriteVarint((long)delay.TotalMicroseconds);
        for (int index = received.Count - 1; index >= 0; index--)
        {
            writer.WriteVarint(index == received.Count - 1 ? received[index].End : received[index + 1].Start - received[index].End);
            writer.WriteVarint(received[index].Length);
        }

        length[0] = (byte)(writer.Length - start);
    }

    /// <summary>Fills <paramref name="ranges"/>, newest first, and returns their count: zero if the frame is malformed.</summary>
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
