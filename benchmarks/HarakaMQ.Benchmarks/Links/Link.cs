using HarakaMQ.Benchmarks.Platform;

namespace HarakaMQ.Benchmarks.Links;

/// <summary>The path between one client and the brokers. It loses nothing until told to, so that connecting always works.</summary>
internal sealed class Link(int number, Profile profile, int seed, ResendMeter? resends)
{
    private readonly Lock _gate = new();
    private readonly LinkDirection _up = new(3 * seed);
    private readonly LinkDirection _down = new((3 * seed) + 1);
    private readonly Random _fadeRandom = new((3 * seed) + 2);
    private Profile _profile = profile;
    private bool _losing;
    private bool _inFade;
    private double _changesAt;

    /// <summary>What a client connects to in place of 127.0.0.1.</summary>
    public string Host { get; } = $"10.77.{number}.2";

    /// <summary>The last byte of the address under which the brokers see the client. Changing it is roaming.</summary>
    public byte Source { get; set; } = 3;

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
            _losing = true;

            // The first packet ends this fade, so the link starts with a good period.
            _inFade = true;
            _changesAt = Clock.Now;
        }
    }

    /// <summary>Removes the loss, the delay and the rate limit.</summary>
    public void Heal()
    {
        lock (_gate)
        {
            _profile = Profile.Clean;
            _losing = false;
        }
    }

    public void Offer(ReadOnlySpan<byte> packet, bool isUp)
    {
        lock (_gate)
        {
            double now = Clock.Now;
            if (isUp)
                resends?.Watch(packet);
            (isUp ? _up : _down).Offer(now, packet, _profile, LossAt(now));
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

    // The fades follow from the seed and the time alone, so every broker meets the same ones.
    private double LossAt(double now)
    {
        while (_losing && _profile.Fades is { } fades && _changesAt <= now)
        {
            _inFade = !_inFade;
            _changesAt -= Math.Log(1 - _fadeRandom.NextDouble()) * (_inFade ? fades.BadMs : fades.GoodMs) / 1000;
        }

        return _losing && (_inFade || _profile.Fades is null) ? _profile.Loss : 0;
    }
}
