using System.Buffers.Binary;
using System.Diagnostics;

namespace HarakaMQ.Benchmarks;

/// <summary>Numbers a round's messages, and checks that each arrives once and in order.</summary>
internal sealed class Round(int count = Round.Messages, bool isPaced = false)
{
    public const int Messages = 10_000;
    public const int BodyBytes = 31;

    private readonly TaskCompletionSource _delivered = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private readonly byte[] _body = new byte[BodyBytes];
    private int _received;
    private long _receivedAt;

    public int Count => count;

    /// <summary>The longest time between two deliveries, in <see cref="Stopwatch"/> ticks. Only for a paced round.</summary>
    public long LongestGap { get; private set; }

    public Task Delivered => _delivered.Task.WaitAsync(TimeSpan.FromMinutes(2));

    /// <summary>Valid until the next call.</summary>
    public ReadOnlyMemory<byte> Body(int number)
    {
        BinaryPrimitives.WriteInt32LittleEndian(_body, number);
        return _body;
    }

    public void Receive(ReadOnlySpan<byte> body)
    {
        if (isPaced)
        {
            long now = Stopwatch.GetTimestamp();
            (LongestGap, _receivedAt) = (_received == 0 ? 0 : Math.Max(LongestGap, now - _receivedAt), now);
        }

        if (body.Length != BodyBytes || BinaryPrimitives.ReadInt32LittleEndian(body) != _received)
            _delivered.TrySetException(new InvalidDataException($"Message {_received} was lost, repeated or out of order."));
        else if (++_received == count)
            _delivered.TrySetResult();
    }
}
