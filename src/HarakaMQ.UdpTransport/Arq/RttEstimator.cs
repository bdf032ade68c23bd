namespace HarakaMQ.UdpTransport.Arq;

/// <summary>The smoothed round-trip time and its mean deviation (RFC 9002 section 5.3).</summary>
internal struct RttEstimator
{
    public bool IsMeasured { get; private set; }

    public TimeSpan Smoothed { get; private set; }

    public TimeSpan Deviation { get; private set; }

    public TimeSpan Latest { get; private set; }

    public void Add(TimeSpan sample)
    {
        Deviation = IsMeasured ? ((3 * Deviation) + (Smoothed - sample).Duration()) / 4 : sample / 2;
        Smoothed = IsMeasured ? ((7 * Smoothed) + sample) / 8 : sample;
        Latest = sample;
        IsMeasured = true;
    }
}
