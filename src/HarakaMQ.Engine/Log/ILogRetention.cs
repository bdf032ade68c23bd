namespace HarakaMQ.Engine.Log;

/// <summary>Says what other members still need of the logs, beyond what the state does.</summary>
internal interface ILogRetention
{
    /// <summary>The position from which a log must be kept whole.</summary>
    long NeededFrom(ulong origin);
}
