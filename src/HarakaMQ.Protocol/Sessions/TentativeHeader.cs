using MessagePack;

namespace HarakaMQ.Protocol.Sessions;

/// <summary>Precedes messages that a tentative subscription is shown. They are consecutive in their publisher's run.</summary>
/// <param name="Watch">The <see cref="Sessions.Watch"/> that they match.</param>
/// <param name="Run">The run that published them.</param>
/// <param name="First">The first one's number in that run.</param>
/// <param name="Missed">How many messages the session's tentative subscriptions were too slow for, since the last header.</param>
internal readonly record struct TentativeHeader(long Watch, ulong Run, long First, long Missed)
{
    private const int MaxArrayBytes = 64;

    public static bool TryRead(PackBuffer buffer, ReadOnlySpan<byte> message, out TentativeHeader header, out ReadOnlySpan<byte> bundle)
    {
        header = default;
        bundle = default;
        try
        {
            MessagePackReader reader = buffer.Open(message[..Math.Min(message.Length, MaxArrayBytes)], out int fields);
            header = new TentativeHeader(reader.ReadInt64(), reader.ReadUInt64(), reader.ReadInt64(), reader.ReadInt64());
            PackBuffer.SkipFields(ref reader, fields - 4);
            bundle = message[(int)reader.Consumed..];
            return true;
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            return false;
        }
    }

    public ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = buffer.Begin(4);
        writer.Write(Watch);
        writer.Write(Run);
        writer.Write(First);
        writer.Write(Missed);
        return buffer.End(ref writer);
    }
}
