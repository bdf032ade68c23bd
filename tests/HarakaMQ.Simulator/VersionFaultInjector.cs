using HarakaMQ.Engine.Log.Checkpoints;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Simulator;

/// <summary>The part of the fault model that concerns a cluster's version and the equality of its members' states.</summary>
internal sealed class VersionFaultInjector(World world)
{
    // No client has this key, so the difference shows in nothing but the state's hash. One name makes two camps at most.
    private const string StrayKey = "nobody";

    private bool _hasDiverged;

    /// <summary>Changes a member's state behind its state machine's back, as a bug or a flipped bit would.</summary>
    public void Diverge(BrokerMachine victim) => victim.Run(() =>
    {
        if (victim.Journal.IsReady)
            _hasDiverged |= victim.State.Revoked.Names.Add(StrayKey);
    });

    /// <summary>Restarts a member with the newest release, or with the first if that is sure to come before the version rises.</summary>
    public void Reinstall(BrokerMachine victim, TimeSpan downtime)
    {
        bool mayGoBack = world.Brokers.Any(other => other != victim && other.Options.MaxVersion == 1 && IsInCluster(other))
            && world.Brokers.Count == 3;
        victim.Options = victim.Options with { MaxVersion = mayGoBack && world.Random.Chance(0.2) ? 1 : MachineVersion.Newest.Number };
        victim.Restart(downtime);
    }

    public void Heal()
    {
        foreach (BrokerMachine old in world.Brokers.Where(broker => broker.Options.MaxVersion == 1))
        {
            old.Options = old.Options with { MaxVersion = MachineVersion.Newest.Number };
            old.Kill();
        }
    }

    /// <summary>Checks that the version has risen, all states are equal again, and none was taken for wrong without cause.</summary>
    public void CheckHealed()
    {
        world.RunUntil(() => world.Brokers.All(it => it.IsRunning && it.Journal.Version == MachineVersion.Newest), "the version had risen");
        for (int round = 0; round < 20 && world.Brokers.Select(broker => StateHash.Of(broker.State)).Distinct().Count() > 1; round++)
        {
            // A state that stands still is not compared again.
            BrokerMachine master = world.Broker;
            master.Run(() => master.Journal.Append(master.Now, new LogRecord { Kind = RecordKind.Tick, Client = "" }));
            world.RunFor(TimeSpan.FromSeconds(10), withFaults: false);
            world.Settle();
        }

        world.Require(world.Brokers.Select(broker => StateHash.Of(broker.State)).Distinct().Count() == 1, "The states still differ.");
        world.Require(
            _hasDiverged || world.Brokers.All(it => it.Events.Count("LogStatesDiffer") + it.Events.Count("LogStateDiverged") == 0),
            "Two members had different hashes after the same cut.");
    }

    private static bool IsInCluster(BrokerMachine broker) =>
        broker is { IsRunning: true, Node.NodeInfo: { MaxVersion: 1, ClusterConfig: not null } };
}
