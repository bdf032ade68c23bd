namespace HarakaMQ.Simulator.Machines;

/// <summary>A promise was broken. The message names the seed.</summary>
internal sealed class BrokenPromiseException(string message) : Exception(message);
