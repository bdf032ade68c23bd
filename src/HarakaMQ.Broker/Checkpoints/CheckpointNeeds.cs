using HarakaMQ.Storage.Log;

namespace HarakaMQ.Broker.Checkpoints;

/// <summary>What a checkpoint needs of one log: all from a position on, and the earlier segments that its queues refer to.</summary>
internal sealed record LogNeeds(long From, IReadOnlyDictionary<int, long> References)
{
    public bool Includes(int segment) => segment >= LogFormat.SegmentOf(From) || References.ContainsKey(segment);
}

internal sealed record CheckpointNeeds(LogNeeds Log, LogNeeds Index);
