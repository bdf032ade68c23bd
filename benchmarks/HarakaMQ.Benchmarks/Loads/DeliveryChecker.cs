using System.Buffers.Binary;
using HarakaMQ.Benchmarks.Brokers;
using HarakaMQ.Benchmarks.Platform;

namespace HarakaMQ.Benchmarks.Loads;

/// <summary>Checks one subscriber's messages: each publisher's must come whole, once and in order.</summary>
internal sealed class DeliveryChecker(Shape shape)
{
    // A body starts with the message's number and its publisher's index.
    private const int LabelBytes = sizeof(int) + sizeof(ushort);

    private readonly int[] _next = new int[shape.Publishers];
    private readonly int[] _rounds = new int[shape.Topics];
    private readonly byte[] _pattern = NewBody(shape.BodyBytes, 0);
    private readonly HashSet<(int Publisher, int Number)> _missing = [];

    /// <summary>Counts received and skipped messages alike, so that a lost one is reported and not waited for.</summary>
    public AwaitableCounter Progress { get; } = new();

    public long Missing => _missing.Count;

    public long OutOfOrder { get; private set; }

    public long Repeated { get; private set; }

    public long Damaged { get; private set; }

    /// <summary>Raised with the number of each message that arrives.</summary>
    public event Action<int>? Arrived;

    public static byte[] NewBody(int bytes, int publisher)
    {
        byte[] body = new byte[bytes];
        new Random(1).NextBytes(body);
        BinaryPrimitives.WriteUInt16LittleEndian(body.AsSpan(sizeof(int)), checked((ushort)publisher));
        return body;
    }

    public static void SetNumber(byte[] body, int number) => BinaryPrimitives.WriteInt32LittleEndian(body, number);

    public void Receive(ReadOnlySpan<byte> body)
    {
        if (shape.IsGroup)
        {
            CheckInTopic(body);
        }
        else if (shape.Workers == 1)
        {
            Check(body);
        }
        else
        {
            lock (_missing)
                Check(body);
        }
    }

    private static int PublisherOf(ReadOnlySpan<byte> body) => BinaryPrimitives.ReadUInt16LittleEndian(body[sizeof(int)..]);

    private bool IsIntact(ReadOnlySpan<byte> body) =>
        body.Length == _pattern.Length && PublisherOf(body) < _next.Length && body[LabelBytes..].SequenceEqual(_pattern.AsSpan(LabelBytes));

    // One publisher takes the topics in turn. Each topic has one reader at a time, so this needs no lock.
    private void CheckInTopic(ReadOnlySpan<byte> body)
    {
        (int round, int topic) = Math.DivRem(BinaryPrimitives.ReadInt32LittleEndian(body), shape.Topics);
        if (!IsIntact(body))
            Damaged++;
        else if (round != _rounds[topic]++)
            OutOfOrder++;
        Progress.Add(1);
    }

    private void Check(ReadOnlySpan<byte> body)
    {
        if (!IsIntact(body))
        {
            Damaged++;
            return;
        }

        int number = BinaryPrimitives.ReadInt32LittleEndian(body);
        int publisher = PublisherOf(body);
        int due = _next[publisher];
        if (number < due && !_missing.Remove((publisher, number)))
        {
            Repeated++;
            return;
        }

        Arrived?.Invoke(number);
        if (number < due)
        {
            // Workers overtake each other, so among them a gap is waited for and a late message is no fault.
            if (shape.Workers > 1)
                Progress.Add(1);
            else
                OutOfOrder++;
            return;
        }

        for (int skipped = due; skipped < number; skipped++)
            _missing.Add((publisher, skipped));
        _next[publisher] = number + 1;
        Progress.Add(shape.Workers > 1 ? 1 : number + 1 - due);
    }
}
