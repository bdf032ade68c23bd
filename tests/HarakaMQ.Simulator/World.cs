using System.Text.RegularExpressions;
using HarakaMQ.Broker;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.GuaranteedDelivery;

namespace HarakaMQ.Simulator;

/// <summary>A broker, its clients and all that can go wrong between them. Everything follows from the seed.</summary>
internal sealed class World
{
    private static readonly TimeSpan SettleLimit = TimeSpan.FromMinutes(30);

    private readonly int _seed;
    private readonly List<Device> _devices = [];
    private readonly List<Publisher> _publishers = [];
    private ushort _addresses = 1;

    public World(int seed, Faults faults = Faults.None, Func<BrokerOptions, BrokerOptions>? configure = null)
    {
        _seed = seed;
        Dice = new Dice(seed);
        Mischief = new Mischief(this, faults);

        // Under faults everything is small, so that a short run rolls segments, pages backlogs and takes checkpoints.
        SegmentBytes = faults == Faults.None ? Outbox.DefaultSegmentBytes : Dice.Pick(2048, 16_384, 131_072);
        var options = new BrokerOptions("data") { ReservedDiskBytes = 0 };
        if (faults != Faults.None)
        {
            options = options with
            {
                MaxSegmentBytes = 4 * SegmentBytes,
                CheckpointBytes = 16 * SegmentBytes,
                PageSpans = Dice.Pick(2, 8, 128),
            };
        }

        Broker = new BrokerMachine(this, configure?.Invoke(options) ?? options);
        Broker.Start();
    }

    public Dice Dice { get; }

    public Mischief Mischief { get; }

    public Clock Clock { get; } = new();

    public int SegmentBytes { get; }

    public BrokerMachine Broker { get; }

    public IReadOnlyList<Device> Devices => _devices;

    public IEnumerable<Machine> Machines => _devices.Prepend<Machine>(Broker);

    /// <summary>Devices that suffer the network's faults but never crash.</summary>
    public HashSet<Device> Spared { get; } = [];

    public void Add(Device device) => _devices.Add(device);

    public PeerAddress NextAddress() => new(0x0A010000u + ++_addresses, _addresses, IsV6: false);

    /// <summary>Starts a subscriber and waits until the broker has its subscription.</summary>
    public Subscriber Subscribe(string filter, Action<Subscriber>? configure = null)
    {
        var subscriber = new Subscriber(this, $"subscriber-{_devices.Count}", filter);
        configure?.Invoke(subscriber);
        subscriber.Start();
        RunUntil(() => subscriber.IsSettled, "the subscription is confirmed");
        return subscriber;
    }

    /// <summary>Starts a publisher that sends <paramref name="count"/> letters by itself, in bursts.</summary>
    public Publisher Publish(string[] topics, int count, Action<Publisher>? configure = null)
    {
        var publisher = new Publisher(this, _publishers.Count) { Topics = topics, Remaining = count };
        _publishers.Add(publisher);
        configure?.Invoke(publisher);
        publisher.Start();
        return publisher;
    }

    /// <summary>Starts a publisher that sends only when told to.</summary>
    public Publisher AddPublisher(Action<Publisher>? configure = null) => Publish([], 0, configure);

    public void RunFor(TimeSpan duration, bool withFaults = true)
    {
        if (withFaults)
            Mischief.Begin();
        Clock.RunUntil(() => false, duration);
    }

    public void RunUntil(Func<bool> condition, string what) =>
        Require(Clock.RunUntil(condition, SettleLimit), $"It never came about that {what}. {Describe()}");

    /// <summary>Runs until every outbox and every queue is empty.</summary>
    public void Settle() => RunUntil(
        () => Broker.IsRunning && _devices.TrueForAll(device => device.IsSettled)
            && Broker.Journal.Applied == Broker.Journal.Log.End
            && Broker.State.Queues.Values.All(queue => queue.Ready + queue.Unacked == 0),
        "all was delivered and confirmed");

    public void HealAndSettle()
    {
        Mischief.Heal();
        Settle();
    }

    /// <summary>Checks that every subscriber got all that it should, and that they agree on one order.</summary>
    public void CheckDeliveries()
    {
        Subscriber[] subscribers = [.. _devices.OfType<Subscriber>()];
        HashSet<Letter> arrived = [.. subscribers.SelectMany(subscriber => subscriber.Received)];
        foreach (Subscriber subscriber in subscribers)
        {
            // A second opinion on matching, which shares no code with the broker's.
            var matches = new Regex("^" + string.Concat(subscriber.Filter.Split('.').Select(word =>
                word switch { "#" => @"(\.[^.]+)*", "*" => @"\.[^.]+", _ => @"\." + word })) + "$");
            foreach ((int id, Publisher publisher) in _publishers.Index())
            {
                Letter[] due = [.. publisher.Attempted
                    .Where(
                        sent => matches.IsMatch("." + sent.Topic)
                            && (arrived.Contains(sent.Letter) || !publisher.Excused.Contains(sent.Letter)))
                    .Select(sent => sent.Letter)];
                Letter[] got = [.. subscriber.Received.Where(letter => letter.Publisher == id)];
                Require(
                    due.SequenceEqual(got),
                    $"{subscriber.Name} lacks [{First(due.Except(got))}] and has extra [{First(got.Except(due))}], or the order is wrong.");
            }

            Require(
                subscriber.Received.Intersect(subscribers[0].Received).SequenceEqual(
                    subscribers[0].Received.Intersect(subscriber.Received)),
                $"{subscriber.Name} and {subscribers[0].Name} disagree on the order.");
        }

        static string First(IEnumerable<Letter> letters) => string.Join(' ', letters.Take(8));
    }

    public string TopicOf(Letter letter) => _publishers[letter.Publisher].Attempted[letter.Number].Topic;

    public void Require(bool holds, string otherwise)
    {
        if (!holds)
            throw Broken(otherwise);
    }

    public BrokenPromiseException Broken(string what) => new($"Seed {_seed}, at {TimeSpan.FromTicks(Clock.Now.Ticks)}: {what}");

    private string Describe() =>
        string.Join("; ", _devices.Where(device => !device.IsSettled).Select(device => $"{device.Name} is busy").Concat(
        Broker.State.Queues.Values.Select(queue => $"{queue.Name} has {queue.Ready} ready and {queue.Unacked} unacked")));
}
