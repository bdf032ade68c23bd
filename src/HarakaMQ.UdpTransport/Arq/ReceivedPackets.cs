using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Packets;

namespace HarakaMQ.UdpTransport.Arq;

/// <summary>Remembers which packets arrived, to drop repeats, and decides when that is worth an ack.</summary>
internal sealed class ReceivedPackets
{
    /// <summary>The longest that an ack waits for a confirm to ride on.</summary>
    public static readonly TimeSpan MaxHold = TimeSpan.FromMilliseconds(300);

    private static readonly TimeSpan MaxDelay = TimeSpan.FromMilliseconds(25);

    // Older packets count as repeats. Their data is resent under new numbers, so forgetting them loses nothing.
    private const int RememberedPackets = 2048;

    private readonly RangeSet _received = new();
    private long _floor;
    private long _newestAsking = -1;
    private Instant _newestAskingAt;
    private Instant _owedSince;
    private AckPolicy _owed;

    public long Newest { get; private set; } = -1;

    public bool OwesAck => _owed != AckPolicy.None;

    public bool IsNew(long number) => number >= _floor && !_received.Contains(number);

    public Instant AckDeadline(bool holding) => _owed switch
    {
        AckPolicy.None => Instant.Never,
        AckPolicy.Delayed => _owedSince + MaxDelay,
        AckPolicy.EndOfBurst when holding => _owedSince + MaxHold,
        _ => _owedSince,
    };

    public void Add(Instant now, long number, AckPolicy ask)
    {
        if (ask != AckPolicy.None)
        {
            if (_owed == AckPolicy.None)
                _owedSince = now;
            if (number > _newestAsking)
                (_newestAsking, _newestAskingAt) = (number, now);

            // A gap is reported at once, and so is the packet that fills one.
            _owed = number != Newest + 1 ? AckPolicy.Immediate : (AckPolicy)Math.Max((int)_owed, (int)ask);
        }

        _received.Add(number, number + 1);
        Newest = Math.Max(Newest, number);
        _floor = Math.Max(_floor, _received.Count > AckFrame.MaxRanges ? _received[0].End : Newest - RememberedPackets);
        if (_received[0].Start < _floor)
            _received.Remove(0, _floor);
    }

    public void WriteAck(Instant now, ref WireWriter writer)
    {
        if (_received.Count > 0)
            AckFrame.Write(ref writer, _received, _newestAsking < 0 ? TimeSpan.Zero : now - _newestAskingAt);
        _owed = AckPolicy.None;
    }
}
