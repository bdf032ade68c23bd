namespace HarakaMQ.Benchmarks.Links;

/// <summary>When a link loses packets. The fades follow from the seed and the time alone, so every broker meets the same ones.</summary>
internal sealed class FadeSchedule(int seed, double start)
{
    private readonly Random _random = new(seed);
    private double _changesAt = start;

    // The first packet ends this fade, so the link starts with a good period.
    private bool _isInFade = true;

    /// <summary>Times must not go back.</summary>
    public double LossAt(double time, Profile profile)
    {
        while (profile.Fades is { } fades && _changesAt <= time)
        {
            _isInFade = !_isInFade;
            _changesAt -= Math.Log(1 - _random.NextDouble()) * (_isInFade ? fades.BadMs : fades.GoodMs) / 1000;
        }

        return _isInFade ? profile.Loss : 0;
    }
}
