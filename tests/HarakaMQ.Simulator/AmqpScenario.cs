using HarakaMQ.Broker.FrontEnds.Amqp.Codec;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Simulator.Amqp;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Simulator;

/// <summary>
/// AMQP programs and a native device publish through bound, alternate and headers exchanges, into queues with RabbitMQ's extensions.
/// Connections drop at any frame and move between members.
/// </summary>
internal static class AmqpScenario
{
    private const int LettersEach = 150;

    private static readonly string[] Keys = ["orders.eu", "orders.us", "alerts", "capped"];
    private static readonly string[] Queues = ["ordered", "urgent", "other", "capped"];

    private static readonly Frame[] Topology =
    [
        Frame.Exchange("rest", "fanout"),
        Frame.Exchange("front", "topic", ("alternate-exchange", "rest")),
        Frame.Exchange("sorted", "headers"),
        Frame.Queue("ordered", ("x-single-active-consumer", true)),
        Frame.Queue("urgent", ("x-max-priority", 3)),
        Frame.Queue("other", ("x-expires", int.MaxValue)),
        Frame.Queue("capped", ("x-max-length-bytes", 400), ("x-overflow", "reject-publish")),
        Frame.Bind(Method.ExchangeBind, "front", "amq.topic", "#"),
        Frame.Bind(Method.ExchangeBind, "sorted", "front", "orders.*"),
        Frame.Bind(Method.QueueBind, "ordered", "front", "orders.#"),
        Frame.Bind(Method.QueueBind, "capped", "front", "capped"),
        Frame.Bind(Method.QueueBind, "urgent", "sorted", "", ("x-match", "any"), ("third", 0)),
        Frame.Bind(Method.QueueBind, "other", "rest", ""),
    ];

    /// <exception cref="BrokenPromiseException">The run broke a promise.</exception>
    public static World Run(int seed, Faults faults, int brokers = 1)
    {
        var world = new World(seed, faults & ~Faults.Upgrade, brokers: brokers, isEncrypted: seed % 2 == 0);
        SeededRandom random = world.Random;
        world.RunUntil(() => world.Brokers.All(broker => broker.State.Version.HasAmqp), "the cluster has version 2");
        string[] all = ["#", "queue:#", "exchange:#"];
        (string, string)? user = world.Secret is null ? null : MqttScenario.AddUser(world, "office", all, all);
        Dictionary<string, List<Letter>> got = Queues.ToDictionary(queue => queue, _ => new List<Letter>());
        HashSet<(string, Letter)> fresh = [];
        AmqpProgram[] writers = [new(world, user, Topology), new(world, user, Topology)];
        AmqpProgram[] programs = [.. writers, .. Enumerable.Range(0, 3).Select(Reader)];
        Array.ForEach(programs, program => program.Start());
        world.RunUntil(() => programs.All(program => program.IsReady), "all have declared");

        Array.ForEach(programs, program => program.DropChance = faults == Faults.None ? 0 : random.Pick(0, 0.002, 0.01));
        Publisher device = world.Publish(Keys[..^1], LettersEach);
        TimeSpan duration = TimeSpan.FromSeconds(random.Pick(5, 20, 60));
        foreach ((int index, AmqpProgram writer) in writers.Index())
            PublishOver(duration, world, writer, publisher: 1 + index);
        world.RunFor(duration);
        Array.ForEach(programs, program => program.DropChance = 0);
        world.FaultInjector.Heal();
        world.RunUntil(() => writers.All(writer => writer.IsSettled), "all publishes were answered");
        world.HealAndSettle();

        Check(world, got, [.. device.Sent.Except(device.Excused), .. writers.SelectMany(it => it.Acked)], writers);
        Array.ForEach(programs, program => program.Stop());
        world.RunUntil(() => !world.Broker.State.Clients.Keys.Any(Scope.IsAmqp), "the connections were forgotten");
        world.Settle();
        Scenarios.CheckNothingIsLeft(world);
        return world;

        AmqpProgram Reader(int number)
        {
            (int prefetch, bool isGlobal) = (random.Pick(1, 5, 50), random.Chance(0.5));
            Frame[] setUp =
                [.. Topology, Frame.Qos(prefetch, isGlobal), .. Queues.Select(it => Frame.Consume(it, false, ("x-priority", number % 2)))];
            return new AmqpProgram(world, user, setUp) { MaxHeld = isGlobal ? prefetch : prefetch * Queues.Length, Receiver = Receive };
        }

        void Receive(string queue, Letter letter, bool isRedelivered)
        {
            world.Require(QueuesOf(world, letter).Contains(queue), $"{letter} went astray, to {queue}.");
            world.Require(isRedelivered || fresh.Add((queue, letter)), $"{letter} came from {queue} twice, and unmarked.");
            got[queue].Add(letter);
        }
    }

    private static string KeyOf(World world, Letter letter) =>
        letter.Publisher == 0 ? world.TopicOf(letter) : Keys[letter.Number * 7 / 5 % Keys.Length];

    private static string[] QueuesOf(World world, Letter letter) => KeyOf(world, letter) switch
    {
        "alerts" => ["other"],
        "capped" => ["capped"],
        _ => letter.Publisher > 0 && letter.Number % 3 == 0 ? ["ordered", "urgent"] : ["ordered"],
    };

    private static void PublishOver(TimeSpan duration, World world, AmqpProgram writer, int publisher)
    {
        TimeSpan[] bursts = [.. Enumerable.Range(0, 20).Select(_ => world.Random.Between(TimeSpan.Zero, duration))];
        foreach ((int number, TimeSpan delay) in Enumerable.Range(0, LettersEach).Select(_ => world.Random.Pick(bursts)).Order().Index())
        {
            var letter = new Letter(publisher, number);
            int bytes = world.Random.Chance(0.005) ? world.Random.Next(9000, 300_000) : world.Random.Next(Letter.MinBytes, 200);
            byte[] properties = Frame.Properties(Frame.Table(("third", number % 3)), (byte)world.Random.Next(0, 6));
            world.Clock.After(
                delay, () => writer.Publish(letter, Frame.Publish("front", KeyOf(world, letter), letter.ToBody(bytes), properties)));
        }
    }

    private static void Check(World world, Dictionary<string, List<Letter>> got, HashSet<Letter> confirmed, AmqpProgram[] writers)
    {
        foreach (Letter letter in confirmed)
            world.Require(QueuesOf(world, letter).All(queue => got[queue].Contains(letter)), $"{letter} was confirmed, and is lost.");
        foreach (Letter letter in writers.SelectMany(writer => writer.Nacked))
            world.Require(KeyOf(world, letter) == "capped" && !got["capped"].Contains(letter), $"{letter} was nacked without cause.");
        foreach (IGrouping<int, Letter> letters in got["ordered"].Distinct().Where(confirmed.Contains).GroupBy(letter => letter.Publisher))
        {
            world.Require(
                letters.SequenceEqual(letters.OrderBy(it => it.Number)), $"The letters of {letters.Key} first came out of order.");
        }
    }
}
