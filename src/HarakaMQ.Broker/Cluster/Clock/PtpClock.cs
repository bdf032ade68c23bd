namespace HarakaMQ.Broker.Cluster.Clock;

/// <summary>The three times that a pong brings, in microseconds. The fourth is when it arrives.</summary>
/// <param name="PingSent">T3, on the pinger's clock: the ping is PTP's DelayRequest.</param>
/// <param name="PingReceived">T4, on the other's clock: this field is the DelayResponse.</param>
/// <param name="PongSent">T1, on the other's clock: the pong is the Sync.</param>
internal readonly record struct PtpTimes(long PingSent, long PingReceived, long PongSent);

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
