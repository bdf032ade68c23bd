using System.Text;
using MessagePack;

namespace HarakaMQ.Protocol.Commands;

/// <summary>What a consumer wants done with a message that it was given.</summary>
internal enum Disposition
{
    Acknowledge = 0,
    Requeue = 1,

    /// <summary>Remove it, through the queue's dead-letter exchange if it has one.</summary>
    Reject = 2,

    /// <summary>Move it to the client's queue of parked messages.</summary>
    Park = 3,
}

/// <summary>An ack or a nack.</summary>
/// <param name="Queue">The queue's id.</param>
/// <param name="OffsetLessNumber">
/// The message's offset less this command's number. Acks in a row thus have one head, and travel as a range.
/// </param>
/// <param name="Disposition">What to do.</param>
/// <param name="DeliveryCount">For a nack, which counts only if the message has not been given out again since.</param>
/// <param name="Reason">Why it is parked, in at most <see cref="MaxReasonBytes"/>.</param>
internal readonly record struct Settlement(
    long Queue, long OffsetLessNumber, Disposition Disposition, int DeliveryCount = 0, string? Reason = null)
{
    public const int MaxReasonBytes = 960;

    public static Settlement? Read(PackBuffer buffer, ReadOnlySpan<byte> head)
    {
        try
        {
            MessagePackReader reader = Command.Open(buffer, head, out CommandKind kind, out int fields);
            Settlement? settlement = (kind, fields) switch
            {
                (CommandKind.Ack, 2) => new(reader.ReadInt64(), reader.ReadInt64(), Disposition.Acknowledge),
                (CommandKind.Nack, 4) => new(reader.ReadInt64(), reader.ReadInt64(), (Disposition)reader.ReadInt32(), reader.ReadInt32()),
                (CommandKind.Nack, 5) =>
                    new(reader.ReadInt64(), reader.ReadInt64(), (Disposition)reader.ReadInt32(), reader.ReadInt32(), reader.ReadString()),
                _ => null,
            };
            if (settlement is { Reason: { } reason, Disposition: var disposition })
                return disposition == Disposition.Park && Encoding.UTF8.GetByteCount(reason) <= MaxReasonBytes ? settlement : null;
            return fields < 5 && settlement is { Disposition: >= Disposition.Acknowledge and <= Disposition.Park } ? settlement : null;
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            buffer.MalformedCommands++;
            return null;
        }
    }

    public ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        bool isAck = Disposition == Disposition.Acknowledge;
        MessagePackWriter writer = Command.Begin(buffer, isAck ? CommandKind.Ack : CommandKind.Nack, isAck ? 2 : Reason is null ? 4 : 5);
        writer.Write(Queue);
        writer.Write(OffsetLessNumber);
        if (!isAck)
        {
            writer.Write((int)Disposition);
            writer.Write(DeliveryCount);
            if (Reason is not null)
                writer.Write(Reason);
        }

        return buffer.End(ref writer);
    }
}
