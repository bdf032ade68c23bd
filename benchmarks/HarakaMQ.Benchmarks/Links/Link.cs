using HarakaMQ.Benchmarks.Platform;

namespace HarakaMQ.Benchmarks.Links;

/// <summary>The path between one client and the brokers. It loses nothing until told to, so that connecting always works.</summary>
internal sealed class Link(int number, Profile profile, int seed, ResendMeter? resends)
{
    private readonly Lock _gate = new();
    private readonly LinkDirection _up = new(3 * seed);
    private readonly LinkDirection _down = new((3 * seed) + 1);
    private Profile _profile = profile;

    /// <summary>What a client connects to in place of 127.0.0.1.</summary>
    public string Host { get; } = $"10.77.{number}.2";

    /// <summary>The last byte of the address under which the brokers see the client. Changing it is roaming.</summary>
    public byte Source { get; set; } = 3;

    /// <summary>While set, packets vanish uncounted.</summary>
    public bool IsCut { get; set; }

    public Traffic Traffic
    {
        get
        {
            lock (_gate)
                return _up.Offered + _down.Offered;
        }
    }

    public double BusyUpSeconds
    {
        get
        {
            lock (_gate)
                return _up.BusySeconds;
        }
    }

    public void StartLosing()
    {
        lock (_gate)
        {
            double now = Clock.Now;
            (_up.Fades, _down.Fades) = (new FadeSchedule((3 * seed) + 2, now), new FadeSchedule((3 * seed) + 2, now));
        }
    }

    /// <summary>Removes the loss, the delay and the rate limit.</summary>
    public void Heal()
    {
        lock (_gate)
            _profile = Profile.Clean;
    }

    public void Offer(ReadOnlySpan<byte> packet, bool isUp)
    {
        if (IsCut)
            return;

        lock (_gate)
        {
            double now = Clock.Now;
            if (isUp)
                resends?.Watch(packet);
            (isUp ? _up : _down).Offer(now, packet, _profile);
        }
    }

    /// <summary>Delivers the packets that are due, and returns the time at which the next one is.</summary>
    public double DeliverDue(TunDevice device)
    {
        lock (_gate)
        {
            _up.DeliverDue(device);
            _down.DeliverDue(device);
            return Math.Min(_up.NextDue, _down.NextDue);
        }
    }
}
