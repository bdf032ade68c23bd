using HarakaMQ.Broker.FrontEnds.Amqp.Codec;
using HarakaMQ.Broker.FrontEnds.Streams;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.FrontEnds.Amqp;

/// <summary>Tells each channel what came of its publishes, once they are committed: acks, nacks, returns and refusals.</summary>
internal sealed class Confirms(CommandStream publishes, ContentRoom room, FrameOutput output, AmqpResources shared)
{
    private const int MaxReturnableBytes = 256 * 1024;

    private readonly Deque<Pending> _pending = new();
    private long _returnableBytes;

    public bool HasRoom => _returnableBytes < MaxReturnableBytes;

    /// <summary>Whether the client may be waiting for one.</summary>
    public bool AreOwed => _pending.Count > 0 && _pending.Last.Sequence != 0;

    /// <summary>Takes the channel's message that has just become a command.</summary>
    public void Add(AmqpChannel channel, long command, ReadOnlySpan<byte> body, int budgetBytes)
    {
        Content content = channel.Content;
        Returnable? kept =
            content.Envelope.Mandatory ? new(content.Envelope, content.Properties, content.Body ?? [.. body], budgetBytes) : null;
        _returnableBytes += kept?.Bytes ?? 0;
        room.Spend(kept is null ? budgetBytes : 0);
        _pending.Add(new Pending(channel, command, channel.NextSequence, kept));
        channel.NextSequence += channel.NextSequence == 0 ? 0u : 1;
    }

    /// <summary>Writes what is due, up to a refusal, which it returns with its channel. Call again after that.</summary>
    public (AmqpChannel Channel, Reply Refusal)? Report(List<CommandResult> results)
    {
        (AmqpChannel? Channel, ulong Through, int Count) acked = default;
        while (_pending.Count > 0 && _pending[0].Command <= publishes.Confirmed)
        {
            (AmqpChannel channel, long command, ulong sequence, Returnable? kept) = _pending.RemoveFirst();
            Reply? reply = publishes.FindReply(results, command);
            _returnableBytes -= kept?.Bytes ?? 0;
            room.Spend(kept?.BudgetBytes ?? 0);
            if (channel != acked.Channel || reply is not null)
                Flush(ref acked);
            if (channel.IsSilent)
                continue;
            if (reply is { IsRefusal: true, Code: not ReplyCode.QueueFull })
                return (channel, reply);

            if (reply?.Code == ReplyCode.NoRoute && kept is not null)
                WriteReturn(channel, reply, kept);
            if (sequence != 0 && reply?.Code == ReplyCode.QueueFull)
                output.Write(shared.Frames.Begin(channel.Number, Method.BasicNack).LongLong(sequence).Octet(0));
            else if (sequence != 0)
                acked = (channel, sequence, acked.Count + 1);
        }

        Flush(ref acked);
        return null;
    }

    private void Flush(ref (AmqpChannel? Channel, ulong Through, int Count) acked)
    {
        if (acked.Channel is { } channel)
            output.Write(shared.Frames.Begin(channel.Number, Method.BasicAck).LongLong(acked.Through).Flag(acked.Count > 1));
        acked = default;
    }

    private void WriteReturn(AmqpChannel channel, Reply reply, Returnable message) => output.WriteReturn(
        shared.Frames.Begin(channel.Number, Method.BasicReturn).Short((int)reply.Code).ShortString(reply.Text)
            .ShortString(message.Envelope.Exchange).ShortString(message.Envelope.RoutingKey)
            .BeginContent(channel.Number, message.Body.Length).Bytes(message.Properties),
        channel.Number,
        message.Body);

    private readonly record struct Pending(AmqpChannel Channel, long Command, ulong Sequence, Returnable? Kept);

    /// <summary>A mandatory message. No queue refers to it if it is returned, so the log may not have it any more.</summary>
    private sealed record Returnable(Envelope Envelope, byte[] Properties, byte[] Body, int BudgetBytes)
    {
        public int Bytes => (2 * Properties.Length) + Body.Length;
    }
}
