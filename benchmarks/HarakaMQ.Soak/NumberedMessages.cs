using System.Buffers.Binary;
using HarakaMQ.Client;

namespace HarakaMQ.Soak;

/// <summary>Numbered messages, and a subscriber that checks that each comes once and in order.</summary>
internal sealed class NumberedMessages(int bodyBytes)
{
    private readonly byte[] _body = new byte[bodyBytes];
    private long _published;
    private long _received;
    private string? _fault;

    public ValueTask PublishAsync(IChannel channel, string topic)
    {
        BinaryPrimitives.WriteInt64LittleEndian(_body, _published++);
        return channel.PublishAsync(topic, _body);
    }

    public void Check(Message message)
    {
        if (BinaryPrimitives.ReadInt64LittleEndian(message.Body.Span) is var number && number != _received)
            _fault ??= $"Message {number} came where {_received} was due.";
        Volatile.Write(ref _received, _received + 1);
    }

    /// <param name="behind">How many may still be on their way.</param>
    public Task UntilReceivedAsync(long behind = 0) => Testbed.UntilAsync(
        () => _fault is null ? Volatile.Read(ref _received) >= _published - behind : throw new InvalidOperationException(_fault),
        "every message had come");
}
