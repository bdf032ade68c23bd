namespace HarakaMQ.Simulator.Machines;

/// <summary>The one source of chance in a simulation.</summary>
internal sealed class SeededRandom(int seed) : Random(seed)
{
    public bool Chance(double probability) => probability > 0 && NextDouble() < probability;

    public T Pick<T>(params IReadOnlyList<T> choices) => choices[Next(choices.Count)];

    public TimeSpan Between(TimeSpan shortest, TimeSpan longest) => shortest + ((longest - shortest) * NextDouble());

    /// <summary>Spread evenly over the orders of magnitude, so that short and long times are both common.</summary>
    public TimeSpan Milliseconds(double shortest, double longest) =>
        TimeSpan.FromMilliseconds(shortest * Math.Pow(longest / shortest, NextDouble()));

    public ulong NextId() => (ulong)NextInt64(1, long.MaxValue);
}
