using HarakaMQ.Primitives;

namespace HarakaMQ.UdpTransport.Arq;

/// <summary>The receiving half of a lane: puts chunks in order and gives whole messages. Not reading it stops the sender.</summary>
internal sealed class LaneReceiver
{
    private const int MaxGaps = 1024;

    private readonly SlidingBuffer _buffer = new();
    private readonly RangeSet _ahead = new();
    private long _contiguousEnd;
    private long _credit = Lanes.WindowBytes;
    private long _creditTold = Lanes.WindowBytes;
    private long _peekedEnd;

    /// <summary>Set when the peer announced a message over the limit. Nothing more can be read.</summary>
    public bool IsBroken { get; private set; }

    /// <summary>Whether the next message is given credit even if it is larger than the window.</summary>
    public bool TakesLarge { get; set; }

    /// <summary>Whether the last <see cref="TryPeek"/> found the start of a message that is larger than the window.</summary>
    public bool AwaitsLarge { get; private set; }

    /// <summary>Whether the sender could come near its first credit, so that acks should carry the current one.</summary>
    public bool NeedsCredit => _buffer.End > Lanes.WindowBytes / 2;

    /// <summary>Whether the sender is so short of credit that more is worth a packet of its own.</summary>
    public bool IsCreditDue =>
        _credit > _creditTold
        && (_buffer.End >= _creditTold
            || (_creditTold - _buffer.End < Lanes.WindowBytes / 2 && _credit - _creditTold >= Lanes.WindowBytes / 4));

    /// <summary>The offset after the furthest byte that has arrived.</summary>
    public long End => _buffer.End;

    public long TakeCredit() => _creditTold = _credit;

    /// <summary>False if the chunk could not be kept, so that its packet must not be acknowledged.</summary>
    public bool HandleChunk(long offset, ReadOnlySpan<byte> bytes)
    {
        long end = offset + bytes.Length;
        if (end <= _contiguousEnd)
            return true;
        if (end > _credit || (offset > _contiguousEnd && _ahead.Count >= MaxGaps))
            return false;

        long start = Math.Max(offset, _contiguousEnd);
        _buffer.ExtendTo(end);
        bytes[(int)(start - offset)..].CopyTo(_buffer.Slice(start, (int)(end - start)));
        _ahead.Add(start, end);
        if (_ahead.Count > 0 && _ahead[0].Start == _contiguousEnd)
        {
            _contiguousEnd = _ahead[0].End;
            _ahead.Remove(0, _contiguousEnd);
        }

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
        AwaitsLarge = length > reader.Rest.Length && length > Lanes.WindowBytes - WireWriter.MaxVarintBytes;
        if (reader.Failed || IsBroken)
            return false;

        if (length > reader.Rest.Length)
        {
            // Credit follows the bytes that arrive, not the length that the message claims.
            if (TakesLarge)
                _credit = Math.Max(_credit, _contiguousEnd + Lanes.WindowBytes);
            return false;
        }

        message = reader.ReadBytes(length);
        _peekedEnd = _contiguousEnd - reader.Rest.Length;
        return true;
    }

    public void Consume()
    {
        _buffer.ReleaseTo(_peekedEnd);
        _credit = Math.Max(_credit, _peekedEnd + Lanes.WindowBytes);
    }
}
