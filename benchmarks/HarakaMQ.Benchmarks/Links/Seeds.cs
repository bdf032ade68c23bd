namespace HarakaMQ.Benchmarks.Links;

/// <summary>A measure lasts only a few fades. With these, the first seconds of a fading link lose about the profile's mean.</summary>
internal static class Seeds
{
    public const int First = 110;
    public const int Second = 20;
}
