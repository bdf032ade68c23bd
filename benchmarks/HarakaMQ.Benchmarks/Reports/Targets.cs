using HarakaMQ.Benchmarks.Links;

namespace HarakaMQ.Benchmarks.Reports;

/// <summary>
/// A bound on one of our figures or, if there are rivals, on its ratio to the best of theirs. Less is better if the bound is an upper one.
/// </summary>
internal sealed record Target(string Title, string Row, string Key, string[] Rivals, double Bound, bool IsUpper = false)
{
    public string RivalKey { get; init; } = Key;
}

/// <summary>The performance targets, and whether a run meets them.</summary>
internal static class Targets
{
    public const string Met = "met";
    public const string Short = "SHORT";

    private const string Ours = "haraka";

    // RabbitMQ's defaults count as storing, since its queue keeps messages for a subscriber that is away.
    private static readonly string[] Storing = ["jetstream", "rabbitmq", "rabbitmq-quorum", "mosquitto-1", "mosquitto-2"];

    private static readonly Target[] All =
    [
        .. Speeds("Standard workload", "standard.rate"),
        .. Speeds("Sustained", "sustained.rate"),
        new("1 KiB bodies", Ours, "shapes.1k", Storing, 1),
        new("64 KiB bodies", Ours, "shapes.64k", Storing, 1),
        new("10 subscribers", Ours, "shapes.subscribers", Storing, 1),
        new("100 publishers", Ours, "shapes.publishers", Storing, 1),
        new("Many topics", Ours, "topics.rate", ["nats"], 1),
        new("Many topics", Ours, "topics.rate", ["jetstream"], 8),
        new("Many topics, encrypted", "haraka-encrypted", "topics.rate", [Ours], 0.85),
        new("Many topics, 1 KiB", Ours, "topics-1k.rate", ["nats"], 0.7),
        new("Many topics, 1 KiB", Ours, "topics-1k.rate", ["rabbitmq-quorum"], 1),
        new("Many topics, 64 KiB", Ours, "topics-64k.rate", ["nats"], 0.7),
        new("Many topics, 64 KiB", Ours, "topics-64k.rate", ["rabbitmq-quorum"], 1),
        new("Many connections", Ours, "connections.rate", ["nats"], 0.5),
        new("CPU seconds to open 500 connections", Ours, "connections.opening", [], 3, IsUpper: true),
        new("Threads of a process with 500 connections", Ours, "connections.threads", [], 50, IsUpper: true),
        new("Broker's CPU for a lone message", Ours, "devices.cpu", ["nats"], 2, IsUpper: true),
        new("Properties on every message", "haraka-basic", "properties.rate", ["rabbitmq-quorum"], 8),
        new("Work queue, prefetch 1", "haraka-basic", "workers.rate", ["rabbitmq-quorum"], 3),
        new("A group of four, beside one subscriber", Ours, "groups.four", [Ours], 0.5) { RivalKey = "groups.plain" },
        new("Replay, beside live delivery", Ours, "history.replay", [Ours], 1) { RivalKey = "history.live" },
        new("Replay", Ours, "history.replay", ["jetstream"], 1),
        new("Replay, broker's MiB", Ours, "history.memory", [], 150, IsUpper: true),
        new("Replay, another client's p99", Ours, "history.beside-replay", [Ours], 2, IsUpper: true) { RivalKey = "history.quiet" },
        new("The same, with the reader on a core of its own", Ours, "history.beside-apart", [Ours], 2, IsUpper: true)
        {
            RivalKey = "history.quiet-apart",
        },
        new("At-most-once requests", Ours, "requests.rate", ["rabbitmq"], 1),
        new("At-most-once requests, p50", Ours, "requests.p50", ["nats"], 1.5, IsUpper: true),
        new("MQTT, QoS 1", "haraka-mqtt-1", "mqtt.rate", ["mosquitto-1"], 1),
        new("MQTT, QoS 0", "haraka-mqtt-0", "mqtt.rate", ["mosquitto-0"], 0.8),
        new("10,000 idle MQTT connections, resident MiB", "haraka-mqtt-1", "mqtt-idle.memory", [], 256, IsUpper: true),
        new("AMQP, confirmed", "haraka-amqp", "amqp.rate", ["rabbitmq-quorum"], 2),
        new("AMQP, confirmed, three brokers", "haraka-amqp-3", "amqp.rate", ["rabbitmq-3"], 2),
        new("A site's backlog, its bytes on the link", Ours, "drain.bytes", [], 0.33, IsUpper: true),
        new("A site's backlog, the site's MiB", Ours, "drain.memory", [], 150, IsUpper: true),
        new("Far link, beside TCP", Ours, "far.rate", [Ours], 0.8) { RivalKey = "far.tcp" },
        new("p50 where a sync takes 10 ms", "haraka-3-slow", "slow-disks.p50", ["rabbitmq-3-slow"], 1, IsUpper: true),
        new("Three brokers", "haraka-3", "cluster.rate", ["rabbitmq-3"], 15),
        new("Three brokers", "haraka-3", "cluster.rate", ["jetstream-3"], 4),
        new("Seconds of pause when the master is killed", "haraka-3", "failover.median", [], 1.5, IsUpper: true),
        new("A large backlog, beside a small one", Ours, "backlog.large", [Ours], 0.9) { RivalKey = "backlog.small" },
        new("Datagrams a round, one broker", Ours, "standard.packets", [], 600, IsUpper: true),
        new("Datagrams a round, three brokers", "haraka-3", "cluster.packets", [], 1500, IsUpper: true),
        new("p50 at 200 msg/s", Ours, "latency.p50", ["rabbitmq-quorum"], 0.5, IsUpper: true),
        new("10% loss, p99", Ours, "loss.p99", ["nats", .. Storing], 0.1, IsUpper: true),
        new("10% loss, msg/s", Ours, "loss.rate", Storing, 10),
        .. Profile.Radios.SelectMany(link => new Target[]
        {
            new($"{link.Name}, msg/s", Ours, $"{link.Name}.rate", Storing, 1),
            new($"{link.Name}, p99", Ours, $"{link.Name}.p99", Storing, 1, IsUpper: true),
        }),
        new("Bottleneck, used", Ours, "bottleneck.used", [], 0.85),
        new("Bottleneck, resent", Ours, "bottleneck.resent", [], 0.05, IsUpper: true),
        new("Bottleneck, kept by TCP CUBIC", Ours, "bottleneck.cubic", [], 0.25),
        new("Bottleneck, kept by TCP BBR", Ours, "bottleneck.bbr", [], 0.25),

        // Half the smallest object, which leaves room only for what is allocated once a bundle or a checkpoint.
        new("Bytes allocated a message, beside its body", "haraka-embedded", "allocation.beyond", [], 12, IsUpper: true),
        new("Idle broker, resident MiB", Ours, "idle.memory", [], 45, IsUpper: true),
        new("Idle broker, CPU", Ours, "idle.cpu", [], 0.005, IsUpper: true),
    ];

    /// <summary>The title, the target, the figure and the verdict of each target for which our side was run.</summary>
    public static string[][] Judge(Figures figures) =>
        [.. All.Where(target => figures.Find(target.Row, target.Key) is not null).Select(target => Judge(target, figures))];

    private static Target[] Speeds(string title, string key) =>
    [
        new(title, Ours, key, ["nats"], 1),
        new(title, Ours, key, ["rabbitmq"], 12),
        new($"{title}, BasicPublishAsync", "haraka-basic", key, ["nats"], 0.5),
        new($"{title}, BasicPublishAsync", "haraka-basic", key, ["rabbitmq"], 6),
        new($"{title}, BasicPublishAsync", "haraka-basic", key, [Ours], 0.5),
        new($"{title}, encrypted", "haraka-encrypted", key, [Ours], 0.85),
    ];

    private static string[] Judge(Target target, Figures figures)
    {
        string against = target.Rivals.Length == 1 ? (target.Rivals[0] == target.Row ? "the other" : Figures.TitleOfRow(target.Rivals[0]))
            : target.Rivals == Storing ? "the best storing peer" : "the best peer";
        string wanted = (target.IsUpper ? "at most " : "at least ")
            + (target.Rivals is [] ? Figures.Show(target.Key, target.Bound) : $"{target.Bound} × {against}");
        if (figures.Find(target.Row, target.Key)!.Fault is not null || figures[target.Row, target.Key] is not { } value)
            return [target.Title, wanted, "failed", Short];
        if (target.Rivals is [])
            return [target.Title, wanted, Figures.Show(target.Key, value), Verdict(target, value)];

        string[] measured = [.. target.Rivals.Where(rival => figures[rival, target.RivalKey] is not null)
            .OrderBy(rival => figures[rival, target.RivalKey] * (target.IsUpper ? 1 : -1))];
        if (measured is [])
            return [target.Title, wanted, "", "no figure to compare with"];

        double ratio = value / figures[measured[0], target.RivalKey]!.Value;
        string lacking = measured.Length < target.Rivals.Length ? $", without {string.Join(", ", target.Rivals.Except(measured))}" : "";
        string best = target.Rivals.Length > 1 ? $" {Figures.TitleOfRow(measured[0])}" : "";
        return [target.Title, wanted, $"{ratio:0.00#} ×{best}", Verdict(target, ratio) + lacking];
    }

    private static string Verdict(Target target, double value) =>
        (target.IsUpper ? value <= target.Bound : value >= target.Bound) ? Met : Short;
}
