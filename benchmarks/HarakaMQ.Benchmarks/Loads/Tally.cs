using System.Buffers.Binary;

namespace HarakaMQ.Benchmarks.Loads;

/// <summary>Checks one subscriber's messages: each publisher's must come whole, once and in order.</summary>
internal sealed class Tally(Shape shape)
{
    private const int LabelBytes = sizeof(int) + sizeof(byte);

    private readonly int[] _next = new int[shape.Publishers];
    private readonly byte[] _pattern = NewBody(shape.BodyBytes, 0);
    private readonly HashSet<(int Publisher, int Number)> _missing = [];

    /// <summary>Counts the skipped messages too, so that a loss is reported and not waited for.</summary>
    public Counter Passed { get; } = new();

    public long Missing => _missing.Count;

    public long Overtaken { get; private set; }

    public long Repeated { get; private set; }

    public long Damaged { get; private set; }

    /// <summary>Told the number of each message that arrives.</summary>
    public Action<int>? Arrived { get; set; }

    public static byte[] NewBody(int bytes, int publisher)
    {
        byte[] body = new byte[bytes];
        new Random(1).NextBytes(body);
        body[sizeof(int)] = checked((byte)publisher);
        return body;
    }

    public static void Number(byte[] body, int number) => BinaryPrimitives.WriteInt32LittleEndian(body, number);

    public void Receive(ReadOnlySpan<byte> body)
    {
        if (body.Length != _pattern.Length || body[sizeof(int)] >= _next.Length
            || !body[LabelBytes..].SequenceEqual(_pattern.AsSpan(LabelBytes)))
        {
            Damaged++;
            return;
        }

        (int number, int publisher) = (BinaryPrimitives.ReadInt32LittleEndian(body), body[sizeof(int)]);
        int due = _next[publisher];
        if (number < due && !_missing.Remove((publisher, number)))
        {
            Repeated++;
            return;
        }

        Arrived?.Invoke(number);
        if (number < due)
        {
            Overtaken++;
            return;
        }

        for (int skipped = due; skipped < number; skipped++)
            _missing.Add((publisher, skipped));
        _next[publisher] = number + 1;
        Passed.Add(number + 1 - due);
    }
}
