using System.Buffers;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;

namespace HarakaMQ.Engine.Log.Checkpoints;

/// <summary>A copy of the state that shares nothing with it, so that it can be stored while the broker goes on.</summary>
/// <param name="Needs">Where replay starts, and which segments the state refers to.</param>
/// <param name="Version">The version of the state machine.</param>
/// <param name="Time">The state's log time.</param>
/// <param name="LastQueueId">The highest queue id given out.</param>
/// <param name="Floor">The lowest that a new id, offset or sequence can be.</param>
/// <param name="Sections">The bytes of each of <see cref="SnapshotSections.All"/>, by its name.</param>
internal sealed record Snapshot(
    CheckpointNeeds Needs, MachineVersion Version, long Time, long LastQueueId, long Floor, IReadOnlyDictionary<string, byte[]> Sections)
{
    public static Snapshot Take(BrokerState state, CheckpointNeeds needs)
    {
        var scratch = new ArrayBufferWriter<byte>();
        Dictionary<string, byte[]> sections = SnapshotSections.All.ToDictionary(it => it.Name, it => it.Pack(state, scratch));
        return new Snapshot(needs, state.Version, state.Time, state.LastQueueId, state.Context.Floor, sections);
    }

    public void Restore(BrokerState state)
    {
        state.Version = Version;
        state.Time = Time;
        state.LastQueueId = LastQueueId;
        state.Context.Floor = Floor;
        foreach ((ulong origin, LogNeeds log) in Needs.Logs)
            state.Context.LogUse.Restore(origin, log.References);
        state.Context.Pages.Use.Restore(0, Needs.Index.References);
        foreach (SnapshotSections.Section section in SnapshotSections.All)
            section.Unpack(Sections[section.Name], state);
    }
}
