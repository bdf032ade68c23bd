using System.Buffers;
using MessagePack;

namespace HarakaMQ.Protocol.Commands;

/// <summary>Limits of a queue that can change while it exists.</summary>
/// <param name="MaxBytes">How much may wait in it.</param>
/// <param name="DropsOldest">Whether it then drops messages. Otherwise it holds its publishers back.</param>
/// <param name="UnusedMs">How long it may be without a consumer before it is deleted.</param>
/// <param name="KeepMs">For a history, how long it keeps a message.</param>
internal sealed record QueueLimits(long? MaxBytes = null, bool DropsOldest = false, long? UnusedMs = null, long? KeepMs = null)
{
    public const long LeastBytes = 1024;

    public static readonly QueueLimits None = new();

    public static QueueLimits Read(ref MessagePackReader reader)
    {
        if (reader.ReadArrayHeader() != 4)
            throw new MessagePackSerializationException("A queue has limits that this version does not know.");

        var limits = new QueueLimits(
            PackBuffer.ReadOptional(ref reader), reader.ReadBoolean(), PackBuffer.ReadOptional(ref reader),
            PackBuffer.ReadOptional(ref reader));
        return limits is { MaxBytes: < LeastBytes } or { UnusedMs: < 1 or > Limits.MaxTimeToLiveMs }
            or { KeepMs: < 1 or > Limits.MaxTimeToLiveMs }
            ? throw new MessagePackSerializationException("A queue's limit is out of range.")
            : limits;
    }

    public static QueueLimits Read(ReadOnlySpan<byte> bytes)
    {
        var reader = new MessagePackReader(bytes.ToArray());
        return Read(ref reader);
    }

    public void Write(ref MessagePackWriter writer)
    {
        writer.WriteArrayHeader(4);
        PackBuffer.WriteOptional(ref writer, MaxBytes);
        writer.Write(DropsOldest);
        PackBuffer.WriteOptional(ref writer, UnusedMs);
        PackBuffer.WriteOptional(ref writer, KeepMs);
    }

    public byte[] ToBytes()
    {
        var bytes = new ArrayBufferWriter<byte>();
        var writer = new MessagePackWriter(bytes);
        Write(ref writer);
        writer.Flush();
        return [.. bytes.WrittenSpan];
    }
}
