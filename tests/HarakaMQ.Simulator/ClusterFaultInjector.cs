using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Simulator;

/// <summary>The part of the fault model that only a cluster has.</summary>
internal sealed class ClusterFaultInjector(World world, Faults faults)
{
    private readonly VersionFaultInjector _versions = new(world);

    // Only some runs, so that in the others any difference between two hashes is a bug.
    private bool _diverges;

    private SeededRandom Random => world.Random;

    private IEnumerable<Link> Links => world.Brokers.SelectMany(from => world.Brokers.Select(from.LinkTo));

    /// <summary>Whether the last loss of a disk has been made good, so that another is again a single failure.</summary>
    private bool IsWhole => world.Brokers.All(broker => broker is { IsRunning: true, Node.NodeInfo.ClusterConfig: { } roster }
        && roster.Cut == world.Brokers[0].Node.NodeInfo.ClusterConfig?.Cut && roster.Epoch == broker.Node.Cuts.Epoch
        && roster.Members.Count(
            member => !member.IsLeaving && world.Brokers.Any(it => it.Journal.Self == member.Id)) == roster.Members.Length);

    // Members need a better network and better disks than devices do: an election must fit into its timeout.
    public void Begin()
    {
        _diverges = Random.Chance(0.3);
        foreach (Link link in Links)
        {
            link.Delay = Random.Milliseconds(0.05, 20);
            link.Loss = faults.HasFlag(Faults.Loss) ? Random.Pick(0, 0.01, 0.1) : 0;
            link.Repeats = faults.HasFlag(Faults.Repeats) ? Random.Pick(0, 0.05) : 0;
            link.Jitter = faults.HasFlag(Faults.Reordering) ? link.Delay * Random.Pick(0.1, 2) : TimeSpan.Zero;
            link.Corruption = faults.HasFlag(Faults.Corruption) ? Random.Pick(0, 0.01) : 0;
        }

        foreach (BrokerMachine broker in world.Brokers)
            broker.DiskDelay = Random.Milliseconds(0.2, 100);
    }

    public void CheckHealed() => _versions.CheckHealed();

    public void Heal()
    {
        if (faults.HasFlag(Faults.Upgrade))
            _versions.Heal();
        foreach (Link link in Links)
            link.Heal();
        foreach (Device device in world.Devices)
            device.OutOfReach.Clear();
    }

    public void Strike()
    {
        BrokerMachine victim = Random.Chance(0.4) ? world.Broker : Random.Pick(world.Brokers);
        TimeSpan duration = Random.Milliseconds(100, 40_000);
        switch (faults & Random.Pick(
            Faults.Partition, Faults.Partition, Faults.Wipe, Faults.BadClocks, Faults.Freeze, Faults.PowerCut, Faults.Upkeep,
            Faults.Upgrade, Faults.Upgrade, Faults.Divergence))
        {
            case Faults.Partition:
                Partition(victim, duration);
                break;
            case Faults.Wipe when IsWhole:
                victim.Kill();
                victim.Disk.Wipe();
                world.Clock.After(duration, victim.Start);
                break;
            case Faults.BadClocks:
                victim.DateShift += Random.NextInt64(-1, 2) * Random.Pick(5_000_000L, 86_400_000_000, 300 * 86_400_000_000);
                victim.SetDrift(partsPerMillion: Random.Pick(-20_000, -100, 100, 20_000));
                break;
            case Faults.Freeze:
                victim.Freeze(duration / 4);
                break;
            case Faults.PowerCut when Random.Chance(0.3):
                world.Brokers.ToList().ForEach(broker => broker.KillAndRestart(cutPower: true));
                break;
            case Faults.Upgrade when world.Brokers.Any(broker => broker.Options.MaxVersion == 1):
                _versions.Reinstall(victim, duration / 20);
                break;
            case Faults.Divergence when _diverges:
                _versions.Diverge(victim);
                break;
            case Faults.Upkeep when Random.Chance(0.7):
                victim.Restart(duration / 10);
                break;
            case Faults.Upkeep when world.Brokers.Count > ClusterConfig.Voters && IsWhole:
                // It is removed, stops by itself, and stays in the world as a machine that is switched off.
                Random.Pick(world.Brokers).Ask(new MemberChange(victim.Name, null), _ => { });
                break;
        }
    }

    private void Partition(BrokerMachine victim, TimeSpan duration)
    {
        BrokerMachine[] others = [.. world.Brokers.Where(broker => broker != victim && Random.Chance(0.8))];
        (bool cutsOut, bool cutsIn) = Random.Pick((true, true), (true, true), (true, false), (false, true));
        Link[] cut =
            [.. others.Where(_ => cutsOut).Select(victim.LinkTo), .. others.Where(_ => cutsIn).Select(other => other.LinkTo(victim))];
        Array.ForEach(cut, link => link.IsDown = true);
        world.Clock.After(duration, () => Array.ForEach(cut, link => link.IsDown = false));

        // Some devices are on one side of it.
        foreach (Device device in world.Devices.Where(_ => Random.Chance(0.5)))
        {
            BrokerMachine[] beyond = Random.Chance(0.5) ? others : [victim];
            device.OutOfReach.UnionWith(beyond);
            world.Clock.After(duration, () => device.OutOfReach.ExceptWith(beyond));
        }
    }
}
