namespace HarakaMQ.Benchmarks.Links;

/// <summary>The links' random seeds, chosen so that the few fades of one measure lose about the profile's mean.</summary>
internal static class Seeds
{
    public const int First = 110;
    public const int Second = 20;
}
