using HarakaMQ.Engine.Log;
using HarakaMQ.Protocol;

namespace HarakaMQ.Engine.Sessions;

/// <summary>What commits this broker's records, as its sessions need to know it: its own disk, or a majority of members.</summary>
internal interface IQuorum
{
    QuorumState QuorumState { get; }

    bool IsMaster { get; }

    /// <summary>Whether the state was recently seen to be the cluster's latest, so that decisions can be based on it.</summary>
    bool IsCurrent { get; }

    /// <summary>Rises whenever the master, the members or the set of those that answer changes.</summary>
    long Changes { get; }

    bool IsUp(ulong member);

    /// <summary>The highest version that all other members support, or zero while one does not answer.</summary>
    int FindCommonVersion();

    /// <summary>A log time such that no member holds an uncommitted record that could revive a client last seen by then.</summary>
    long FindGcWatermark();
}

/// <summary>A standalone broker: always its own master and its own majority.</summary>
internal sealed class SingleNode : IQuorum, ILogRetention
{
    public QuorumState QuorumState => QuorumState.Majority;

    public bool IsMaster => true;

    public bool IsCurrent => true;

    public long Changes => 0;

    public bool IsUp(ulong member) => true;

    public int FindCommonVersion() => int.MaxValue;

    public long FindGcWatermark() => long.MaxValue;

    public long NeededFrom(ulong origin) => long.MaxValue;
}
