using HarakaMQ.Primitives;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Packets;

namespace HarakaMQ.Simulator.Machines;

/// <summary>A computer with one process on it: does for an endpoint what the real driver does, on virtual time.</summary>
internal abstract class Machine(Network network, string name)
{
    private const int MaxIdleWakeUps = 1000;

    private readonly byte[] _datagram = new byte[PacketHeader.MaxJumboBytes];
    private IEndpoint? _endpoint;
    private Instant _timerAt = Instant.Never;
    private int _overdueWakeUps;
    private long _workSeen;
    private int _life;
    private bool _crashCutsPower;
    private Instant _frozenUntil;
    private (Instant Shared, Instant Own, double Rate) _pace = (default, default, 1);

    public Network Network => network;

    public string Name => name;

    public Disk Disk { get; } = new(network.Random);

    public bool IsRunning => _endpoint is not null;

    /// <summary>The longest that a disk job takes.</summary>
    public TimeSpan DiskDelay { get; set; } = TimeSpan.FromMilliseconds(1);

    public int Crashes { get; private set; }

    /// <summary>How often its endpoint has been run.</summary>
    public long WakeUps { get; private set; }

    /// <summary>Its own monotonic clock.</summary>
    public Instant Now => _pace.Own + ((network.Clock.Now - _pace.Shared) * _pace.Rate);

    /// <summary>Whether its endpoint may read or sync a file itself, outside a disk job.</summary>
    protected virtual bool MayWaitForDisk => true;

    /// <summary>Grows while its endpoint gets on with long work, for which it may ask for one turn after another.</summary>
    protected virtual long WorkDone => 0;

    public void SetDrift(double partsPerMillion) => _pace = (network.Clock.Now, Now, 1 + (partsPerMillion / 1e6));

    /// <summary>All that would happen in the process waits until afterwards.</summary>
    public void Freeze(TimeSpan duration) => _frozenUntil = network.Clock.Now + duration;

    public void Start()
    {
        if (IsRunning)
            return;

        Guard(() =>
        {
            _endpoint = Boot();
            Run(Started);
        });
    }

    /// <summary>Ends the process at once. It stays down until <see cref="Start"/>.</summary>
    public void Kill(bool cutPower = false)
    {
        (_endpoint, _timerAt, _frozenUntil) = (null, Instant.Never, default);
        _life++;
        Disk.OperationsUntilCrash = -1;
        if (cutPower)
            Disk.CutPower();
        Died(cutPower);
    }

    /// <summary>Ends the process, now or inside one of its next disk operations, and starts it again a little later.</summary>
    public void Crash(bool cutPower)
    {
        if (network.Random.Chance(0.5))
            CrashAfter(network.Random.Next(12), cutPower);
        else
            KillAndRestart(_crashCutsPower = cutPower);
    }

    public void CrashAfter(int diskOperations, bool cutPower)
    {
        _crashCutsPower = cutPower;
        Disk.OperationsUntilCrash = diskOperations;
    }

    public void KillAndRestart(bool cutPower)
    {
        Crashes++;
        Kill(cutPower);
        network.Clock.After(network.Random.Milliseconds(1, network.Random.Chance(0.1) ? 100_000 : 3000), Start);
    }

    /// <summary>Does something in the process, if it is running, and lets the endpoint act on it.</summary>
    public void Run(Action action)
    {
        if (IsRunning && network.Clock.Now < _frozenUntil)
        {
            RunAfter(_frozenUntil - network.Clock.Now, action);
        }
        else if (IsRunning)
        {
            Guard(() =>
            {
                action();
                Pump();
            });
        }
    }

    /// <summary>As <see cref="Run"/>, later, and only if the process has not died meanwhile.</summary>
    public void RunAfter(TimeSpan delay, Action action)
    {
        int life = _life;
        network.Clock.After(delay, () =>
        {
            if (life == _life)
                Run(action);
        });
    }

    public void Receive(PeerAddress from, byte[] datagram) => Run(() => _endpoint!.HandleDatagram(Now, from, datagram));

    protected abstract IEndpoint Boot();

    protected abstract void Transmit(PeerAddress to, byte[] datagram);

    protected virtual void Started()
    {
    }

    protected virtual void Pumped()
    {
    }

    protected virtual void Died(bool lostPower)
    {
    }

    protected virtual void Guard(Action action)
    {
        try
        {
            action();
        }
        catch (CrashException)
        {
            KillAndRestart(_crashCutsPower);
        }
        catch (IOException error) when (error.Message == DiskFile.SyncFailed)
        {
            KillAndRestart(cutPower: false);
        }
    }

    private void Pump()
    {
        if (_endpoint is not { } endpoint)
            return;

        WakeUps++;
        UnderLock(() => Step(endpoint));
        ArmTimer(Instant.Max(Now, endpoint.NextDeadline));
        Pumped();
    }

    private void UnderLock(Action action)
    {
        Disk.RefusesWaiting = !MayWaitForDisk;
        try
        {
            action();
        }
        finally
        {
            Disk.RefusesWaiting = false;
        }
    }

    private void Step(IEndpoint endpoint)
    {
        endpoint.Advance(Now);
        while (endpoint.PollTransmit(Now, _datagram, out PeerAddress to, out int written))
            Transmit(to, _datagram[..written]);
        while (endpoint.PollDiskJob(Now) is { } job)
            StartJob(job);
    }

    // The process goes on both before a job takes effect and between that and hearing of it.
    private void StartJob(IDiskJob job) => RunAfter(network.Random.Between(TimeSpan.Zero, DiskDelay / 2), () =>
    {
        job.Run();
        RunAfter(network.Random.Between(TimeSpan.Zero, DiskDelay / 2), () => UnderLock(job.Complete));
    });

    private void ArmTimer(Instant deadline)
    {
        _overdueWakeUps = deadline <= Now && WorkDone == _workSeen ? _overdueWakeUps + 1 : 0;
        _workSeen = WorkDone;
        network.Require(_overdueWakeUps < MaxIdleWakeUps, $"{Name} spins: its deadline stays in the past.");
        if (deadline >= _timerAt)
            return;

        // Real timers fire by the millisecond.
        _timerAt = deadline;
        RunAfter(TimeSpan.FromMilliseconds(Math.Max(1, Math.Ceiling((deadline - Now).TotalMilliseconds / _pace.Rate))), () =>
        {
            if (_timerAt <= Now || _timerAt == deadline)
                _timerAt = Instant.Never;
        });
    }
}
