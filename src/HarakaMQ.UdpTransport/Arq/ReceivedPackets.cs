using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Packets;

namespace HarakaMQ.UdpTransport.Arq;

/// <summary>Remembers which packets arrived, to drop duplicates, and decides when to send an ack (RFC 9000 section 13.2).</summary>
internal sealed class ReceivedPackets
{
    /// <summary>The longest that an ack waits for a confirm to ride on.</summary>
    public static readonly TimeSpan MaxHold = TimeSpan.FromMilliseconds(300);

    private static readonly TimeSpan MaxAckDelay = TimeSpan.FromMilliseconds(25);

    // Older packets count as duplicates. Their data is resent under new numbers, so forgetting them loses nothing.
    private const int RememberedPackets = 2048;

    private readonly RangeSet _received = new();
    private long _floor;
    private long _largestEliciting = -1;
    private Instant _largestElicitingAt;
    private Instant _owedSince;
    private AckPolicy _owed;

    public long Largest { get; private set; } = -1;

    public bool OwesAck => _owed != AckPolicy.None;

    public bool IsNew(long number) => number >= _floor && !_received.Contains(number);

    public Instant AckDeadline(bool holding) => _owed switch
    {
        AckPolicy.None => Instant.Never,
        AckPolicy.Delayed => _owedSince + MaxAckDelay,
        AckPolicy.EndOfBurst when holding => _owedSince + MaxHold,
        _ => _owedSince,
    };

    public void Add(Instant now, long number, AckPolicy ackPolicy)
    {
        Invariant.Assert(IsNew(number), "A packet is applied once.");
        if (ackPolicy != AckPolicy.None)
        {
            if (_owed == AckPolicy.None)
                _owedSince = now;
            if (number > _largestEliciting)
            {
                _largestEliciting = number;
                _largestElicitingAt = now;
            }

            // A packet that opens or fills a gap is acknowledged at once (RFC 9000 section 13.2.1).
            _owed = number != Largest + 1 ? AckPolicy.Immediate : (AckPolicy)Math.Max((int)_owed, (int)ackPolicy);
        }

        _received.Add(number, number + 1);
        Largest = Math.Max(Largest, number);

        // Forget the oldest range if there are more than an ack frame holds (RFC 9000 section 13.2.3).
        _floor = Math.Max(_floor, _received.Count > AckFrame.MaxRanges ? _received[0].End : Largest - RememberedPackets);
        if (_received[0].Start < _floor)
            _received.Remove(0, _floor);
        Invariant.Assert(!IsNew(number), "A packet that has arrived counts as a duplicate from then on.");
    }

    public void WriteAck(Instant now, ref WireWriter writer)
    {
        if (_received.Count > 0)
            AckFrame.Write(ref writer, _received, _largestEliciting < 0 ? TimeSpan.Zero : now - _largestElicitingAt);
        _owed = AckPolicy.None;
    }
}
