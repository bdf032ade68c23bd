using System.Diagnostics.CodeAnalysis;

namespace HarakaMQ.Primitives;

/// <summary>
/// Assertions that the simulator and the tests switch on in every build configuration. They throw, so that a run can name its seed.
/// </summary>
internal static class Invariant
{
    /// <summary>A constant to the JIT. Guard an assertion with it if its condition is costly to compute.</summary>
    public static readonly bool AreChecked = AppContext.TryGetSwitch("HarakaMQ.CheckInvariants", out bool isOn) && isOn;

    /// <exception cref="BrokenInvariantException">Invariants are checked, and this one does not hold.</exception>
    public static void Assert([DoesNotReturnIf(false)] bool holds, string invariant)
    {
        if (AreChecked && !holds)
            Fail(invariant);
    }

    [DoesNotReturn]
    private static void Fail(string invariant) => throw new BrokenInvariantException(invariant);
}

internal sealed class BrokenInvariantException(string invariant) : Exception($"Broken invariant: {invariant}");
