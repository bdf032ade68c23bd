using HarakaMQ.Primitives;

namespace HarakaMQ.UdpTransport.Arq;

/// <summary>
/// The receiving half of a lane: puts chunks in order and gives whole messages. Reading it grants credit, as with QUIC's stream flow
/// control (RFC 9000 section 4.1), so not reading it stops the sender.
/// </summary>
internal sealed class LaneReceiver
{
    private const int MaxGaps = 1024;

    private readonly SlidingBuffer _buffer = new();
    private readonly RangeSet _outOfOrder = new();
    private long _contiguousEnd;
    private long _credit = Lanes.WindowBytes;
    private long _advertisedCredit = Lanes.WindowBytes;
    private long _peekedEnd;

    /// <summary>Set when the peer announced a message over the limit. Nothing more can be read.</summary>
    public bool IsBroken { get; private set; }

    /// <summary>How far credit runs ahead of the reader. It may only grow.</summary>
    public int WindowBytes { get; set; } = Lanes.WindowBytes;

    /// <summary>Whether most of the window has arrived in order, and is unread.</summary>
    public bool IsReaderBehind => _contiguousEnd - _buffer.Start > WindowBytes / 4 * 3;

    /// <summary>Whether most of the window waits behind a gap.</summary>
    public bool IsHeldByLoss => _buffer.End - _contiguousEnd > WindowBytes / 2;

    /// <summary>Whether the next message is given credit even if it is larger than the window.</summary>
    public bool TakesLarge { get; set; }

    /// <summary>The length of a message larger than the window whose start the last <see cref="TryPeek"/> found, or zero.</summary>
    public int LargeBytes { get; private set; }

    /// <summary>Whether the sender could come near its first credit, so that acks should carry the current one.</summary>
    public bool NeedsCredit => _buffer.End > Lanes.WindowBytes / 2;

    /// <summary>Whether the sender is so short of credit that more is worth a packet of its own.</summary>
    public bool IsCreditDue => _credit > _advertisedCredit && (IsSenderBlocked || IsCreditRunningLow);

    /// <summary>The offset after the furthest byte that has arrived.</summary>
    public long End => _buffer.End;

    private bool IsSenderBlocked => _buffer.End >= _advertisedCredit;

    private bool IsCreditRunningLow =>
        _advertisedCredit - _buffer.End < WindowBytes / 2 && _credit - _advertisedCredit >= Lanes.WindowBytes / 4;

    /// <summary>The offset for a credit frame.</summary>
    public long TakeCredit()
    {
        Invariant.Assert(_credit >= _advertisedCredit, "Credit is never taken back.");
        return _advertisedCredit = _credit;
    }

    /// <summary>False if the chunk could not be kept, so that its packet must not be acknowledged.</summary>
    public bool HandleChunk(long offset, ReadOnlySpan<byte> bytes)
    {
        long end = offset + bytes.Length;
        if (end <= _contiguousEnd)
            return true;
        if (end > _credit || (offset > _contiguousEnd && _outOfOrder.Count >= MaxGaps))
            return false;

        long start = Math.Max(offset, _contiguousEnd);
        _buffer.ExtendTo(end);
        bytes[(int)(start - offset)..].CopyTo(_buffer.Slice(start, (int)(end - start)));
        _outOfOrder.Add(start, end);
        if (_outOfOrder.Count > 0 && _outOfOrder[0].Start == _contiguousEnd)
        {
            _contiguousEnd = _outOfOrder[0].End;
            _outOfOrder.Remove(0, _contiguousEnd);
        }

        AssertInvariants();
        return true;
    }

    /// <summary>Shows the next whole message, which stays valid and next until <see cref="Consume"/> or the next packet.</summary>
    public bool TryPeek(out ReadOnlySpan<byte> message)
    {
        message = default;
        int available = (int)(_contiguousEnd - _buffer.Start);
        var reader = new WireReader(_buffer.Slice(_buffer.Start, available));
        long length = reader.ReadVarint();
        IsBroken |= length > Lanes.MaxMessageBytes || (reader.Failed && available >= WireWriter.MaxVarintBytes);
        bool isLarge = length > reader.Rest.Length && length > Lanes.WindowBytes - WireWriter.MaxVarintBytes;
        LargeBytes = isLarge ? int.CreateSaturating(length) : 0;
        if (reader.Failed || IsBroken)
            return false;

        if (length > reader.Rest.Length)
        {
            // Credit follows the bytes that arrive, not the length that the message claims.
            if (TakesLarge)
                _credit = Math.Max(_credit, _contiguousEnd + WindowBytes);
            return false;
        }

        message = reader.ReadBytes(length);
        _peekedEnd = _contiguousEnd - reader.Rest.Length;
        return true;
    }

    public void Consume()
    {
        _buffer.ReleaseTo(_peekedEnd);
        _credit = Math.Max(_credit, _peekedEnd + WindowBytes);
        AssertInvariants();
    }

    private void AssertInvariants()
    {
        if (!Invariant.AreChecked)
            return;

        Invariant.Assert(_buffer.Start <= _contiguousEnd && _contiguousEnd <= _buffer.End, "A lane is read only as far as it has no gap.");
        Invariant.Assert(_outOfOrder.Count == 0 || _outOfOrder[0].Start > _contiguousEnd, "Chunks wait only behind a gap.");
        Invariant.Assert(_buffer.End <= _credit, "A lane holds nothing beyond its credit.");
        Invariant.Assert(_credit <= _contiguousEnd + WindowBytes, "Credit is at most a window ahead of what has arrived in order.");
    }
}
