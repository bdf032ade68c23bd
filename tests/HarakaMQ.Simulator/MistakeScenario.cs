using System.Globalization;
using System.Text.RegularExpressions;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.Simulator;

/// <summary>
/// People make mistakes while the machines fail: publishers get keys that lack a right, subscribers close, cancel and park at any moment,
/// and an operator revokes, redrives and purges. Every saved message must end up delivered, waiting, kept as refused, or reported as
/// deleted.
/// </summary>
internal sealed partial class MistakeScenario
{
    private static readonly string[] Topics = ["trucks.1.fuel", "trucks.2.fuel", "vans.1.fuel"];

    private readonly World _world;
    private readonly FickleSubscriber[] _readers;
    private readonly Subscriber[] _sleepers;
    private readonly Publisher[] _publishers;
    private readonly HashSet<string> _everRevoked = [];
    private bool _isRestless = true;
    private long _purged;
    private int _unansweredPurges;

    private MistakeScenario(World world)
    {
        _world = world;
        world.RunUntil(() => world.Brokers.All(broker => broker.State.Version.TracksKeys), "the cluster has version 2");
        _readers = [.. Enumerable.Range(0, 2).Select(number => new FickleSubscriber(world, $"reader-{number}"))];
        Array.ForEach(_readers, reader => reader.Start());
        _sleepers = [.. Enumerable.Range(0, 2).Select(_ => world.Subscribe("#", sleeper => sleeper.IsStuck = true))];
        world.Settle();
        foreach (Subscriber sleeper in _sleepers)
            sleeper.Run(() => sleeper.Core.Close(forGood: false));
        world.Settle();
        world.Spared.UnionWith(_sleepers);
        Array.ForEach(_sleepers, sleeper => sleeper.Kill());
        _publishers = [.. Enumerable.Range(0, 2).Select(_ => world.Publish(Topics, count: 250, it => it.Key = KeyFor(it)))];
    }

    private SeededRandom Random => _world.Random;

    private Subscriber Purged => _sleepers[0];

    private Subscriber Waiting => _sleepers[1];

    /// <exception cref="BrokenPromiseException">The run broke a promise.</exception>
    public static World Run(int seed, Faults faults, int brokers = 1)
    {
        var scenario = new MistakeScenario(new World(seed, faults & ~Faults.Upgrade, brokers: brokers, isEncrypted: true));
        scenario.ActLater();
        scenario._world.RunFor(TimeSpan.FromSeconds(scenario.Random.Pick(10, 30, 60)));
        scenario.Heal();
        scenario.Account();
        return scenario._world;
    }

    [GeneratedRegex(@"(\d+) message\(s\)")]
    private static partial Regex MessageCount();

    private static long CountIn(AdminReply reply) =>
        reply.IsRefusal ? 0 : long.Parse(MessageCount().Match(reply.Text).Groups[1].Value, CultureInfo.InvariantCulture);

    private static string QueueOf(Subscriber sleeper) => $"{sleeper.Name}/{sleeper.Name}:#";

    private static void Restart(Device device)
    {
        device.Kill();
        device.Start();
    }

    private AccessKey KeyFor(Publisher publisher) =>
        _world.Issue(publisher.Name, [Random.Pick("#", "#", "truck.#", "trucks.#", "*.1.*")], []);

    private void ActLater() => _world.Clock.After(Random.Milliseconds(1, 3000), () =>
    {
        if (!_isRestless)
            return;

        Act(Random.Pick(_readers), Random.Pick(_publishers));
        ActLater();
    });

    private void Act(FickleSubscriber reader, Publisher publisher)
    {
        Device victim = Random.Chance(0.5) ? reader : publisher;
        switch (Random.Next(9))
        {
            case 0 or 1:
                publisher.Key = KeyFor(publisher);
                Restart(publisher);
                break;
            case 2:
                reader.Cancel();
                break;
            case 3:
                reader.Close();
                break;
            case 4:
                _everRevoked.Add(victim.Name);
                Operate(new AdminCommand(AdminVerb.RevokeName, victim.Name));
                var undo = new Revocation(victim.Name, IsUndo: true);
                _world.Clock.After(Random.Milliseconds(1, 5000), () => Operate(undo, () => Restart(victim)));
                break;
            case 5:
                Operate(new AdminCommand(AdminVerb.RevokeId, Id: (long)victim.Key!.Id));
                victim.Key = victim == publisher ? KeyFor(publisher) : _world.Issue(reader.Name, [], ["#"]);
                _world.Clock.After(Random.Milliseconds(1, 5000), () => Restart(victim));
                break;
            case 6:
                Operate(new AdminCommand(AdminVerb.Redrive, reader.QueueName));
                break;
            case 7:
                Purge();
                break;
            default:
                Operate(new AdminCommand(AdminVerb.RevokeName, Waiting.Name));
                break;
        }
    }

    private void Operate(AdminRequest request, Action? then = null) =>
        Random.Pick(_world.Brokers).Operate(request, _ => _world.Clock.After(TimeSpan.Zero, then ?? (() => { })));

    private void Purge()
    {
        _unansweredPurges++;
        Random.Pick(_world.Brokers).Operate(new QueueChange(QueueOf(Purged), Id: 0, IsDelete: false), reply =>
        {
            _unansweredPurges--;
            _purged += CountIn(reply);
        });
    }

    private long CountOf(string queue) => _world.Broker.State.Queues.Values.Where(it => it.Name == queue).Sum(it => it.Ready + it.Unacked);

    private void Heal()
    {
        _isRestless = false;
        _world.FaultInjector.Heal();
        Array.ForEach(_sleepers, sleeper => sleeper.Kill());

        // Long enough for every request that is still on its way, and for the restarts that follow them.
        _world.RunFor(TimeSpan.FromSeconds(10), withFaults: false);
        _world.RunUntil(() => _world.AreBrokersSettled, "the brokers have applied everything");
        foreach (string name in _everRevoked.Order(StringComparer.Ordinal))
            _world.Ask(new Revocation(name, IsUndo: true));
        _world.RunUntil(() => _world.AreBrokersSettled, "every member has lifted the revocations");
        foreach (FickleSubscriber reader in _readers)
            reader.IsFickle = false;
        Array.ForEach<Device>([.. _readers, .. _publishers], Restart);
        Drain();
    }

    private void Drain()
    {
        do
        {
            _world.RunUntil(
                () => _readers.Concat<Device>(_publishers).All(device => device.IsSettled) && _world.AreBrokersSettled
                    && _readers.All(reader => CountOf(reader.QueueName) == 0),
                "all that is allowed was delivered");
        }
        while (_readers.Sum(reader => Redrive(reader.QueueName)) > 0);

        long Redrive(string queue) =>
            _world.Ask(new AdminCommand(AdminVerb.Redrive, queue)) is var reply && MessageCount().IsMatch(reply.Text) ? CountIn(reply) : 0;
    }

    private void Account()
    {
        // While the keys are still wrong, what has not arrived is kept as refused.
        long kept = _publishers.Sum(publisher => publisher.Core.Outbox.Refused.Count);
        int before = _readers[0].Handled.Count;
        foreach (Publisher publisher in _publishers)
        {
            publisher.Key = _world.Issue(publisher.Name, ["#"], []);
            Restart(publisher);
        }

        Drain();
        HashSet<Letter> arrived = _readers[0].Handled;
        _world.Require(arrived.SetEquals(_readers[1].Handled), "The two readers did not get the same messages.");
        foreach (Publisher publisher in _publishers)
        {
            Letter[] lost = [.. publisher.Sent.Except(arrived).Except(publisher.Excused)];
            _world.Require(lost.Length == 0, $"Saved and never delivered: {string.Join(' ', lost.Take(8))}");
            _world.Require(publisher.Core.Outbox.Refused.Count == 0, $"{publisher.Name} still keeps refused messages.");
        }

        // The sleepers' counts also show that nothing entered a queue twice.
        long left = CountOf(QueueOf(Purged));
        _world.Require(
            left + _purged == arrived.Count || (_unansweredPurges > 0 && left + _purged < arrived.Count),
            $"Of {arrived.Count} messages, {left} wait and {_purged} were reported as purged.");
        long waiting = CountOf(QueueOf(Waiting));
        long deleted = CountIn(_world.Ask(new Revocation(Waiting.Name, IsUndo: false, DeletesQueues: true)));
        _world.Require(
            waiting == arrived.Count && deleted == waiting, $"Of {arrived.Count} messages, {waiting} waited and {deleted} were deleted.");
        _world.Require(arrived.Count == before + kept, $"Of {arrived.Count} messages, {before} came before and {kept} were kept.");
    }
}
