using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Simulator;

/// <summary>Carries out the fault model until it is told to heal.</summary>
internal sealed class FaultInjector(World world, Faults faults)
{
    private readonly ClusterFaultInjector _cluster = new(world, faults);
    private bool _active;

    private SeededRandom Random => world.Random;

    public void Begin()
    {
        if (_active || faults == Faults.None)
            return;

        _active = true;
        foreach (Link link in world.Devices.Select(device => device.Link))
        {
            link.Delay = Random.Milliseconds(0.1, 300);
            link.Loss = Has(Faults.Loss) ? Random.Pick(0.01, 0.1, 0.3) : 0;
            link.BurstLoss = Has(Faults.BurstLoss) ? Random.Pick(0, 0.5, 0.8) : 0;
            link.Repeats = Has(Faults.Repeats) ? Random.Pick(0.01, 0.3) : 0;
            link.Jitter = Has(Faults.Reordering) ? link.Delay * Random.Pick(0.1, 1, 4) : TimeSpan.Zero;
            link.Corruption = Has(Faults.Corruption) ? Random.Pick(0.01, 0.1) : 0;
        }

        foreach (Machine machine in world.Machines)
            machine.DiskDelay = Random.Milliseconds(0.2, 500);
        if (world.IsCluster)
            _cluster.Begin();
        StrikeLater(Random.Pick(500, 3000, 10_000));
    }

    public void Heal()
    {
        _active = false;
        _cluster.Heal();
        foreach (Device device in world.Devices)
            device.Link.Heal();
        foreach (Machine machine in world.Machines)
        {
            (machine.Disk.OperationsUntilCrash, machine.Disk.FailNextSync) = (-1, false);
            machine.Start();
        }
    }

    /// <summary>Call once all has settled after <see cref="Heal"/>.</summary>
    public void CheckHealed()
    {
        if (world.IsCluster && Has(Faults.Upgrade | Faults.Divergence))
            _cluster.CheckHealed();
    }

    /// <summary>
    /// Now and then cuts the power at the worst moment: just as someone was told that their data is safe on that machine.
    /// </summary>
    public void TestPromiseOf(Machine machine)
    {
        if (_active && Has(Faults.PowerCut) && Random.Chance(0.02))
            machine.RunAfter(TimeSpan.Zero, () => machine.KillAndRestart(cutPower: true));
    }

    private bool Has(Faults fault) => faults.HasFlag(fault);

    private void StrikeLater(double longestPause) =>
        world.Clock.After(Random.Between(TimeSpan.Zero, TimeSpan.FromMilliseconds(longestPause)), () =>
    {
        if (!_active)
            return;

        Strike(
            Random.Pick(
                Faults.BurstLoss, Faults.AddressChange, Faults.Kill, Faults.Kill, Faults.PowerCut, Faults.PowerCut, Faults.SyncFailure));
        if (world.IsCluster && Random.Chance(0.5))
            _cluster.Strike();
        StrikeLater(longestPause);
    });

    private void Strike(Faults fault)
    {
        Device device = Random.Pick(world.Devices);
        Machine victim = Random.Chance(0.35) || world.Spared.Contains(device) ? Random.Pick(world.Brokers) : device;
        switch (fault & faults)
        {
            case Faults.BurstLoss when Random.Chance(0.3):
                device.Link.IsDown = true;
                world.Clock.After(Random.Milliseconds(100, 90_000), () => device.Link.IsDown = false);
                break;
            case Faults.AddressChange:
                device.Address = world.NextAddress();
                device.Link.MaxDatagramBytes = Random.Pick(1472, 1472, 1472, 1400, 1232, 548);
                break;
            case Faults.Kill or Faults.PowerCut:
                victim.Crash(cutPower: fault == Faults.PowerCut);
                break;
            case Faults.SyncFailure:
                victim.Disk.FailNextSync = true;
                break;
        }
    }
}
