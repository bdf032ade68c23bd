using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Packets;

namespace HarakaMQ.UdpTransport.Arq;

/// <summary>
/// The sending half of a lane: messages as one stream of bytes, kept until acknowledged. It resends bytes, not packets,
/// as QUIC does (RFC 9000 section 13.3), so datagrams are always full and a resend fits a path that has shrunk.
/// </summary>
internal sealed class LaneSender
{
    private const int MaxOverlappedBytes = 256;

    private readonly SlidingBuffer _buffer = new();
    private readonly RangeSet _acked = new();
    private readonly RangeSet _lost = new();
    private long _next;

    // The offsets of the last two chunks that were not resends.
    private (long Last, long Before) _newChunkStarts;
    private long _credit = Lanes.WindowBytes;

    /// <summary>Whether another message may be written. One is always taken whole, whatever its size.</summary>
    public bool HasRoom => BufferedBytes < Lanes.WindowBytes;

    /// <summary>As <see cref="HasRoom"/>, but in a window that the other end can make grow. So that end must be trusted.</summary>
    public bool HasGrowingRoom => BufferedBytes < RoomBytes;

    /// <summary>How much is worth buffering: a first window, or more if the path and the other end take more at once.</summary>
    public int RoomBytes => (int)Math.Clamp(
        Math.Min(_credit - _buffer.Start, 2L * (_next - _buffer.Start)), Lanes.WindowBytes, Lanes.MaxWindowBytes);

    public long BufferedBytes => _buffer.End - _buffer.Start;

    public bool HasSendable => _lost.Count > 0 || _next < Math.Min(_buffer.End, _credit);

    public bool IsOutOfCredit => _next == _credit && _next < _buffer.End;

    /// <summary>Whether the other end has all that was written.</summary>
    public bool IsDrained => _buffer.Start == _buffer.End;

    public long UnsentBytes => _buffer.End - _next;

    /// <summary>Queues one message, given in two parts and <paramref name="bytesToFollow"/> more through <see cref="Extend"/>.</summary>
    public void Write(ReadOnlySpan<byte> first, ReadOnlySpan<byte> second = default, int bytesToFollow = 0)
    {
        var prefix = new WireWriter(stackalloc byte[WireWriter.MaxVarintBytes]);
        prefix.WriteVarint(first.Length + second.Length + bytesToFollow);

        var writer = new WireWriter(Extend(prefix.Length + first.Length + second.Length));
        writer.WriteBytes(prefix.Written);
        writer.WriteBytes(first);
        writer.WriteBytes(second);
    }

    /// <summary>Room for the next bytes of the stream, to be filled at once.</summary>
    public Span<byte> Extend(int length)
    {
        _buffer.ExtendTo(_buffer.End + length);
        return _buffer.Slice(_buffer.End - length, length);
    }

    /// <summary>Writes a chunk frame with as much as fits, lost bytes first, and says which bytes it took.</summary>
    /// <param name="lane">This lane's number.</param>
    /// <param name="writer">The packet.</param>
    /// <param name="overlap">How many chunks before it a small one repeats, if they are small and not yet acknowledged.</param>
    public Interval WriteChunk(int lane, ref WireWriter writer, int overlap)
    {
        Interval ready = _lost.Count > 0 ? _lost[0] : new Interval(_next, Math.Min(_buffer.End, _credit));
        if (_lost.Count == 0)
        {
            long earliest = ready.End - Math.Min(MaxOverlappedBytes, writer.Room - Frame.ChunkHeaderBytes);
            if (overlap > 1 && Math.Max(_newChunkStarts.Before, _buffer.Start) is var second && second >= earliest)
                ready = ready with { Start = second };
            else if (overlap > 0 && Math.Max(_newChunkStarts.Last, _buffer.Start) is var first && first >= earliest)
                ready = ready with { Start = first };
            _newChunkStarts = (_next, _newChunkStarts.Last);
        }

        writer.WriteByte(Frame.Tag(FrameType.Chunk, lane));
        writer.WriteVarint(ready.Start);
        int length = (int)Math.Min(ready.Length, writer.Room - sizeof(ushort));
        writer.WriteUInt16((ushort)length);
        writer.WriteBytes(_buffer.Slice(ready.Start, length));

        var taken = new Interval(ready.Start, ready.Start + length);
        _lost.Remove(taken.Start, taken.End);
        _next = Math.Max(_next, taken.End);
        Invariant.Assert(taken.Length > 0 && taken.Start >= _buffer.Start, "A chunk carries bytes that are still buffered.");
        AssertInvariants();
        return taken;
    }

    /// <summary>True if this lets more be sent.</summary>
    public bool HandleCredit(long credit)
    {
        bool raised = credit > _credit;
        _credit = Math.Max(_credit, credit);
        return raised;
    }

    public void HandleAcked(Interval chunk)
    {
        _lost.Remove(chunk.Start, chunk.End);
        _acked.Add(Math.Max(chunk.Start, _buffer.Start), chunk.End);
        if (_acked.Count > 0 && _acked[0].Start == _buffer.Start)
        {
            _buffer.ReleaseTo(_acked[0].End);
            _acked.Remove(0, _buffer.Start);
        }

        AssertInvariants();
    }

    public void HandleLost(Interval chunk)
    {
        // Another copy of some of these bytes may have got through.
        _lost.Add(Math.Max(chunk.Start, _buffer.Start), chunk.End);
        for (int index = 0; index < _acked.Count && _acked[index].Start < chunk.End; index++)
        {
            if (_acked[index].End > chunk.Start)
                _lost.Remove(_acked[index].Start, _acked[index].End);
        }

        AssertInvariants();
    }

    private void AssertInvariants()
    {
        if (!Invariant.AreChecked)
            return;

        Invariant.Assert(_buffer.Start <= _next && _next <= _buffer.End, "A lane's bytes are written, then sent, then released.");
        Invariant.Assert(_next <= _credit, "A lane sends nothing beyond its credit.");
        Invariant.Assert(_acked.IsWithin(_buffer.Start + 1, _next), "Acknowledged bytes were sent, and are kept only behind a gap.");
        Invariant.Assert(_lost.IsWithin(_buffer.Start, _next), "Lost bytes were sent, and are still buffered.");
    }
}
