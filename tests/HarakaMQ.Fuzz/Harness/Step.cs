namespace HarakaMQ.Fuzz.Harness;

/// <summary>One part of an input that is a sequence: a byte that says what to do, a 16-bit length, and the bytes.</summary>
internal readonly record struct Step(int Action, byte[] Bytes)
{
    private const int HeaderBytes = 3;
    private const int MaxSteps = 64;

    /// <summary>Any bytes are a sequence: a step that claims too many gets the rest.</summary>
    public static IEnumerable<Step> Split(byte[] input)
    {
        for (int start = 0, steps = 0; start + HeaderBytes <= input.Length && steps < MaxSteps; steps++)
        {
            int end = Math.Min(input.Length, start + HeaderBytes + (input[start + 1] | (input[start + 2] << 8)));
            yield return new Step(input[start], input[(start + HeaderBytes)..end]);
            start = end;
        }
    }

    public static byte[] Join(params IEnumerable<Step> steps) =>
        [.. steps.SelectMany(step => new[] { (byte)step.Action, (byte)step.Bytes.Length, (byte)(step.Bytes.Length >> 8) }
            .Concat(step.Bytes))];
}
