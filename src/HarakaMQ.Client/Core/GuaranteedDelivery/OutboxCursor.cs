using HarakaMQ.Storage.Log;

namespace HarakaMQ.Client.Core.GuaranteedDelivery;

/// <summary>A place between two commands of an <see cref="OutboxStream"/>.</summary>
/// <param name="Position">In the log.</param>
/// <param name="Run">The run that it is in.</param>
/// <param name="Number">How many commands of that run lie before it.</param>
/// <param name="Commands">How many lie before it, counted from the oldest that was unconfirmed at opening.</param>
/// <param name="Bytes">The size of those.</param>
internal readonly record struct OutboxCursor(long Position, ulong Run, long Number, long Commands, long Bytes)
{
    public OutboxCursor After(long end, int payloadBytes) =>
        new(end, Run, Number + 1, Commands + 1, Bytes + LogFormat.RecordHeaderBytes + payloadBytes);
}
