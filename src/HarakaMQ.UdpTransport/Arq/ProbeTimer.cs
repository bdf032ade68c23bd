using HarakaMQ.Primitives;

namespace HarakaMQ.UdpTransport.Arq;

/// <summary>When to ask again for an answer that has not come. It never gives up; that is for the session's owner.</summary>
internal sealed class ProbeTimer(ulong jitterSeed)
{
    // Long enough for a slow link and a held ack, so that a lone message is not sent twice.
    private static readonly TimeSpan First = TimeSpan.FromSeconds(1);
    private static readonly TimeSpan Unmeasured = TimeSpan.FromMilliseconds(250);
    private static readonly TimeSpan Slack = TimeSpan.FromMilliseconds(3);
    private static readonly TimeSpan Longest = TimeSpan.FromSeconds(5);
    private static readonly TimeSpan Quiet = TimeSpan.FromSeconds(1);

    private Instant _stalledSince;
    private Instant _lastAsked = Instant.LongAgo;
    private bool _afterQuiet;
    private bool _hurried;
    private ulong _jitter = jitterSeed;

    /// <summary>Probes since a packet was last acknowledged. Merely hearing the peer says nothing about the way there.</summary>
    public int Unanswered { get; private set; }

    public Instant Deadline(RttEstimator answer)
    {
        TimeSpan timeout = answer.IsMeasured ? answer.Smoothed + Durations.Max(4 * answer.Deviation, Slack)
            : Unanswered == 0 ? First
            : Unmeasured;

        // After a pause the peer's disk may be slow to wake. Waiting out its hold costs less than two more datagrams.
        if (_afterQuiet && answer.IsMeasured)
            timeout += ReceivedPackets.MaxHold;

        // Backing off by a quarter, not by doubling: at 50% loss most probes fail on a path that works.
        TimeSpan backoff = Durations.Min((_lastAsked - _stalledSince) / 4, _hurried ? First : Longest);
        TimeSpan interval = Durations.Max(timeout, backoff);
        return _lastAsked + interval + (interval * (_jitter >> 56) / 2048);
    }

    /// <param name="now">When a packet that asks for an ack was sent.</param>
    /// <param name="wasWaiting">Whether an answer to an earlier one was still due.</param>
    public void HandleAsked(Instant now, bool wasWaiting)
    {
        _afterQuiet = !wasWaiting && now - _lastAsked > Quiet;
        if (!wasWaiting)
            _stalledSince = now;
        _lastAsked = now;
    }

    public void HandleFired()
    {
        Unanswered++;
        _hurried = false;
        _jitter = (_jitter * 6364136223846793005) + 1442695040888963407;
    }

    public void HandleAnswered() => Unanswered = 0;

    /// <summary>The peer took data, gave credit or changed its note: the backoff starts over.</summary>
    public void HandleProgress(Instant now) => _stalledSince = _lastAsked = now;

    /// <summary>Cuts a long backoff short, once.</summary>
    public void ResetBackoff() => _hurried = true;
}
