using HarakaMQ.Protocol;
using MessagePack;

namespace HarakaMQ.Engine.Model.Records;

/// <summary>A position in one member's log. A standalone broker's log has the origin zero.</summary>
internal readonly record struct LogPosition(ulong Origin, long Position)
{
    public static LogPosition[] ReadAll(ref MessagePackReader reader, int max)
    {
        var positions = new LogPosition[PackBuffer.ReadCount(ref reader, 2 * max) / 2];
        for (int index = 0; index < positions.Length; index++)
            positions[index] = new LogPosition(reader.ReadUInt64(), reader.ReadInt64());
        return positions;
    }

    public static long? Find(LogPosition[] positions, ulong origin)
    {
        foreach (LogPosition position in positions)
        {
            if (position.Origin == origin)
                return position.Position;
        }

        return null;
    }

    public static void WriteAll(ref MessagePackWriter writer, LogPosition[] positions)
    {
        writer.WriteArrayHeader(2 * positions.Length);
        foreach ((ulong origin, long position) in positions)
        {
            writer.Write(origin);
            writer.Write(position);
        }
    }
}
