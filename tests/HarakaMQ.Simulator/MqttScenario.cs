using System.Text;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Simulator.Mqtt;

namespace HarakaMQ.Simulator;

/// <summary>
/// MQTT clients of each version and native ones publish to each other, while connections drop at any step and move between members.
/// A native subscriber's order is the measure of all others.
/// </summary>
internal static class MqttScenario
{
    private const int LettersEach = 150;
    private const int FirstMqttPublisher = 1;
    private static readonly string[] Topics = ["orders/eu", "orders/us", "alerts", "orders/eu/urgent"];

    /// <exception cref="BrokenPromiseException">The run broke a promise.</exception>
    public static World Run(int seed, Faults faults, int brokers = 1)
    {
        var world = new World(seed, faults & ~Faults.Upgrade, brokers: brokers, isEncrypted: seed % 2 == 0);
        SeededRandom random = world.Random;
        world.RunUntil(() => world.Brokers.All(broker => broker.State.Version.HasMqtt), "the cluster has version 2");
        (string, string)? user = world.Secret is null ? null : AddUser(world, "fleet", ["#"], ["#", "group:#"]);

        var native = new Subscriber(world, "native", "#", letter => TopicOf(world, letter).Replace('/', '.'));
        world.Spared.Add(native);
        native.Start();
        MqttDevice[] readers = [Start("all", "#", 2), Start("orders", "orders/+", 2), Start("loose", "#", 1)];
        MqttDevice[] sharers = [Start("first", "$share/s/#", 2), Start("second", "$share/s/#", 2)];
        MqttDevice[] writers = [Start("one", null, 0), Start("two", null, 0)];
        MqttDevice[] devices = [.. readers, .. sharers, .. writers];
        world.RunUntil(() => native.IsSettled && devices.All(device => device.IsSettled), "all have subscribed");

        foreach (MqttDevice device in devices.Where(_ => faults != Faults.None))
        {
            double drops = random.Pick(0, 0.002, 0.02, 0.1);
            (device.Drops, device.LongestSleep) = (() => random.Chance(drops), random.Milliseconds(10, 60_000));
        }

        Publisher publisher = world.Publish([.. Topics.Select(topic => topic.Replace('/', '.'))], LettersEach);
        TimeSpan duration = TimeSpan.FromSeconds(random.Pick(5, 20, 60));
        foreach ((int index, MqttDevice writer) in writers.Index())
            PublishOver(duration, world, writer, FirstMqttPublisher + index);
        world.RunFor(duration);

        Array.ForEach(devices, device => device.Drops = () => false);
        world.FaultInjector.Heal();
        world.RunUntil(() => writers.All(device => device.IsSettled), "all MQTT publishes were completed");
        world.HealAndSettle();
        world.RunUntil(() => devices.All(device => device.IsSettled), "all MQTT deliveries were completed");
        Check(world, publisher, native.Received, readers, sharers);
        Scenarios.CheckNothingIsLeft(world);
        return world;

        MqttDevice Start(string id, string? filter, int qos)
        {
            var device = new MqttDevice(world, new ClientSession(id, random.Pick(3, 4, 5, 5))
            {
                User = user,
                Subscription = filter is null ? null : (filter, qos),
                Window = random.Pick(1, 5, 20),
                WaitsForRelease = random.Chance(0.3),
            });
            device.Start();
            return device;
        }
    }

    /// <summary>Gives the user's name and password.</summary>
    public static (string, string) AddUser(World world, string name, string[] publish, string[] subscribe)
    {
        string password = $"{world.Random.NextId():x}";
        Rule[] rules = [.. publish.Select(it => Rule.Parse(Right.Publish, it)), .. subscribe.Select(it => Rule.Parse(Right.Subscribe, it))];
        User user = User.Create(Encoding.UTF8.GetBytes(password), iterations: 2, new Rights(false, rules), world.Random.NextId);
        world.Require(!world.Ask(new AdminCommand(AdminVerb.AddUser, name) { User = user }).IsRefusal, "The user was not added.");
        world.RunUntil(() => world.AreBrokersSettled, "every member had the user");
        return (name, password);
    }

    private static string TopicOf(World world, Letter letter) =>
        letter.Publisher < FirstMqttPublisher ? world.TopicOf(letter).Replace('.', '/') : Topics[letter.Number * 7 / 3 % Topics.Length];

    private static void PublishOver(TimeSpan duration, World world, MqttDevice writer, int publisher)
    {
        TimeSpan[] bursts = [.. Enumerable.Range(0, 20).Select(_ => world.Random.Between(TimeSpan.Zero, duration))];
        foreach ((int number, TimeSpan delay) in Enumerable.Range(0, LettersEach).Select(_ => world.Random.Pick(bursts)).Order().Index())
        {
            var letter = new Letter(publisher, number);
            int bytes = world.Random.Chance(0.005) ? world.Random.Next(9000, 300_000) : world.Random.Next(Letter.MinBytes, 200);
            world.Clock.After(delay, () => writer.Publish(TopicOf(world, letter), letter.ToBody(bytes), qos: 2));
        }
    }

    private static void Check(World world, Publisher native, List<Letter> all, MqttDevice[] readers, MqttDevice[] sharers)
    {
        world.Require(!native.Sent.Except(native.Excused).Except(all).Any(), "The native publisher's letters are not all there.");
        world.Require(all.Count(letter => letter.Publisher >= FirstMqttPublisher) == 2 * LettersEach, "MQTT's letters are not all there.");
        foreach (ClientSession reader in readers.Select(device => device.Session))
        {
            (string filter, int qos) = reader.Subscription!.Value;
            Letter[] due = [.. all.Where(letter => filter == "#" || TopicOf(world, letter) is "orders/eu" or "orders/us")];
            Letter[] got = [.. qos == 2 ? LettersOf(world, reader) : LettersOf(world, reader).Distinct()];
            world.Require(got.SequenceEqual(due), $"{reader.Id} has {got.Length} of {due.Length} letters, or not in order.");
        }

        Letter[] shared = [.. sharers.SelectMany(device => LettersOf(world, device.Session))];
        world.Require(shared.Length == all.Count && !all.Except(shared).Any(), $"The share has {shared.Length} of {all.Count} letters.");
    }

    private static IEnumerable<Letter> LettersOf(World world, ClientSession session) => session.Received.Select(message =>
        Letter.Read(message.Payload) is { } letter && message.Topic == TopicOf(world, letter) ? letter
        : throw world.Broken($"{session.Id} got a damaged body, or a wrong topic."));
}
