using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Protocol;
using MessagePack;

namespace HarakaMQ.Broker.Cluster.Messages;

/// <summary>An entry of Raft's log.</summary>
internal sealed record LoggedCut(CutId Id, Cut Cut)
{
    /// <summary>Null if the bytes are malformed.</summary>
    public static LoggedCut? TryRead(PackBuffer buffer, ReadOnlySpan<byte> bytes)
    {
        try
        {
            MessagePackReader reader = buffer.Open(bytes, out _);
            return new LoggedCut(CutId.Read(ref reader), Cut.Read(buffer, ref reader));
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            return null;
        }
    }

    public ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = buffer.Begin(2 + Cut.Fields);
        Id.Write(ref writer);
        Cut.Write(ref writer);
        return buffer.End(ref writer);
    }
}
