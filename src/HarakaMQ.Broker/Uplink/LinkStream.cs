using System.Buffers;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.Uplink;

/// <summary>
/// One of a link's two streams into its own broker: numbers its bundles, and keeps those that the engine has no room for.
/// </summary>
internal sealed class LinkStream(StreamKind kind, EngineSession session, PackBuffer buffer)
{
    private const int MaxUnconfirmed = BundleHeader.MaxUnconfirmed / 4;
    private const int MaxAcksPerSeries = BundleWriter.NoBodiesFlag - 1;

    private readonly Queue<(byte[] Bundle, int Count)> _waiting = new();
    private ArrayBufferWriter<byte>? _acks;
    private int _ackCount;
    private long _submitted;

    /// <summary>The number of the last command.</summary>
    public long Last { get; private set; }

    public long Confirmed { get; set; }

    public bool HasRoom => _waiting.Count == 0 && Last - Confirmed < MaxUnconfirmed;

    /// <summary>Adds a bundle of a declaration and the series that follow it.</summary>
    public void Add(Declaration first, BundleWriter? rest = null)
    {
        CloseAcks();
        var start = new ArrayBufferWriter<byte>();
        BundleWriter.WriteWithoutBodies(start, first.Write(buffer), count: 1);
        int count = 1 + (rest?.Count ?? 0);
        _waiting.Enqueue(([.. start.WrittenSpan, .. rest is null ? default : rest.Written], count));
        Last += count;
    }

    public void Acknowledge(long queue, long offset, int count)
    {
        for (int part; count > 0; count -= part, offset += part)
        {
            part = Math.Min(count, MaxAcksPerSeries);
            ReadOnlySpan<byte> head = new Settlement(queue, offset - (Last + 1), Disposition.Acknowledge).Write(buffer);
            BundleWriter.WriteWithoutBodies(_acks ??= new ArrayBufferWriter<byte>(), head, part);
            (Last, _ackCount) = (Last + part, _ackCount + part);
        }
    }

    /// <summary>What the engine does not take now is kept, and the link is woken for it.</summary>
    public void Submit(Instant now)
    {
        CloseAcks();
        while (_waiting.TryPeek(out (byte[] Bundle, int Count) next))
        {
            Submission submission =
                session.Submit(now, kind, new BundleHeader(session.Request.Run, _submitted + 1, Confirmed), next.Bundle);
            if (submission == Submission.Malformed)
                session.End(reconnect: true);
            if (submission != Submission.Accepted)
                return;

            _submitted += _waiting.Dequeue().Count;
        }
    }

    private void CloseAcks()
    {
        if (_acks is not null)
            _waiting.Enqueue(([.. _acks.WrittenSpan], _ackCount));
        (_acks, _ackCount) = (null, 0);
    }
}
