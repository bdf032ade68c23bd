using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Protocol;
using MessagePack;

namespace HarakaMQ.Engine.Log.Cuts;

/// <summary>A cut's place in the sequence of cuts, and the term of the master that proposed it. Together they name it for good.</summary>
internal readonly record struct CutId(long Index, long Term)
{
    public static CutId Read(ref MessagePackReader reader) => new(reader.ReadInt64(), reader.ReadInt64());

    public void Write(ref MessagePackWriter writer)
    {
        writer.Write(Index);
        writer.Write(Term);
    }
}

/// <summary>One step of the committed log: all records before these positions that no earlier cut had.</summary>
/// <param name="Time">The log time at which the records take effect. Zero on a standalone broker, where each has its own stamp.</param>
/// <param name="Positions">For each member's log, how far a majority has synced it.</param>
/// <param name="ClusterConfig">The members from here on, if they change.</param>
internal sealed record Cut(long Time, LogPosition[] Positions, ClusterConfig? ClusterConfig = null)
{
    public const int Fields = 3;

    /// <summary>Raft's no-op entry: a new master commits it first, to learn how far earlier terms are committed.</summary>
    public static readonly Cut Empty = new(0, []);

    public static Cut Read(PackBuffer buffer, ref MessagePackReader reader) =>
        new(reader.ReadInt64(), LogPosition.ReadAll(ref reader, Limits.MaxMembers), ClusterConfig.ReadOptional(buffer, ref reader));

    public void Write(ref MessagePackWriter writer)
    {
        writer.Write(Time);
        LogPosition.WriteAll(ref writer, Positions);
        ClusterConfig.WriteOptional(ref writer, ClusterConfig);
    }
}
