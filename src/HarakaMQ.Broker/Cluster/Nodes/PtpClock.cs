using HarakaMQ.Broker.Cluster.Messages;

namespace HarakaMQ.Broker.Cluster.Nodes;

/// <summary>Estimates how far another member's monotonic clock is ahead of this one's.</summary>
internal sealed class PtpClock
{
    // At the default pace that is three seconds, in which a drift of 100 ppm comes to a third of a millisecond.
    private const int Window = 16;

    private readonly Queue<(long There, long Back)> _samples = new();

    /// <summary>In microseconds. Null before the first exchange.</summary>
    public long? Offset { get; private set; }

    public void Add(PtpTimes times, long pongReceived)
    {
        if (_samples.Count == Window)
            _samples.Dequeue();
        _samples.Enqueue((times.PingReceived - times.PingSent, pongReceived - times.PongSent));

        // Queues and resends only ever lengthen a trip, so the quickest of each direction is the truest.
        Offset = (_samples.Min(sample => sample.There) - _samples.Min(sample => sample.Back)) / 2;
    }
}
