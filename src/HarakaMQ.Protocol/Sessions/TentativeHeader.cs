using MessagePack;

namespace HarakaMQ.Protocol.Sessions;

/// <summary>Precedes messages that a tentative subscription is shown. They are consecutive in their publisher's run.</summary>
/// <param name="Watch">The <see cref="Sessions.Watch"/> that they match. For an at-most-once message, its consumer's id, negated.</param>
/// <param name="Run">The run that published them.</param>
/// <param name="First">The first one's number in that run.</param>
/// <param name="Missed">How many messages the session's tentative subscriptions were too slow for, since the last header.</param>
internal readonly record struct TentativeHeader(long Watch, ulong Run, long First, long Missed)
{
    private const int MaxArrayBytes = 64;

    public static bool TryRead(
        PackBuffer buffer, ReadOnlySpan<byte> message, out TentativeHeader header, out ReadOnlySpan<byte> origins,
        out ReadOnlySpan<byte> bundle)
    {
        header = default;
        origins = bundle = default;
        try
        {
            MessagePackReader reader = buffer.Open(message[..Math.Min(message.Length, MaxArrayBytes)], out int fields);
            header = new TentativeHeader(reader.ReadInt64(), reader.ReadUInt64(), reader.ReadInt64(), reader.ReadInt64());
            int originBytes = fields > 4 ? reader.ReadUInt16() : 0;
            PackBuffer.SkipFields(ref reader, fields > 4 ? fields - 5 : fields - 4);
            origins = message.Slice((int)reader.Consumed, originBytes);
            bundle = message[((int)reader.Consumed + originBytes)..];
            return true;
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            return false;
        }
    }

    public ReadOnlySpan<byte> Write(PackBuffer buffer, ReadOnlySpan<byte> origins = default)
    {
        MessagePackWriter writer = buffer.Begin(origins.IsEmpty ? 4 : 5);
        writer.Write(Watch);
        writer.Write(Run);
        writer.Write(First);
        writer.Write(Missed);
        if (!origins.IsEmpty)
            writer.Write(origins.Length);
        writer.WriteRaw(origins);
        return buffer.End(ref writer);
    }
}
