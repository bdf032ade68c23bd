using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.UdpTransport;

namespace HarakaMQ.Simulator.Apps;

/// <summary>An app that publishes numbered letters, and keeps track of which of them the promises cover.</summary>
internal sealed class Publisher(Network network, int id, Action<Machine> testPromiseOf) : Device(network, $"publisher-{id}")
{
    // Saved, but neither flushed nor confirmed, so a power cut may take them. With each, its count in this run's outbox.
    private readonly List<(Letter Letter, long Count)> _atRisk = [];
    private readonly HashSet<Letter> _unreturned = [];
    private (long Ticket, int Through)? _flush;

    public string[] Topics { get; init; } = [];

    /// <summary>Addresses a letter to one of <see cref="Topics"/>.</summary>
    public Func<string, Envelope> Envelop { get; set; } = topic => new Envelope(topic);

    /// <summary>How many more it will publish by itself, in bursts.</summary>
    public int Remaining { get; set; }

    public TimeSpan LongestPause { get; set; } = TimeSpan.FromSeconds(2);

    /// <summary>The chance that a letter of a burst has a few thousand bytes.</summary>
    public double LargeBodies { get; set; } = 0.05;

    /// <summary>The chance that a flush follows a burst.</summary>
    public double Flushes { get; set; } = 0.2;

    /// <summary>The chance that a letter of a burst has another topic than the one before.</summary>
    public double TopicChanges { get; set; } = 0.2;

    /// <summary>
    /// The letters that expire within the run. They are in order within each of a subscriber's runs only: one that it dropped as stale
    /// may be fresh again if a power cut takes the ack, and a restart sets log time back.
    /// </summary>
    public HashSet<Letter> Perishable { get; } = [];

    /// <summary>Every letter for which a publish call began, in order, with its topic.</summary>
    public List<(Letter Letter, string Topic)> Attempted { get; } = [];

    /// <summary>The letters that need not arrive: the call never returned, or a power cut came before a flush or confirm.</summary>
    public HashSet<Letter> Excused { get; } = [];

    public List<Letter> Sent => [.. Attempted.Select(sent => sent.Letter)];

    public override bool IsSettled => base.IsSettled && Remaining == 0;

    public void Publish(string topic, int bodyBytes = 31, int count = 1) => Run(() =>
    {
        for (int published = 0; published < count; published++)
            Save(topic, bodyBytes);
    });

    public void PublishInTurn(string[] topics, int count) => Run(() =>
    {
        for (int published = 0; published < count; published++)
            Save(topics[published % topics.Length], bodyBytes: 16);
    });

    /// <summary>Has the outbox give up its oldest, and excuses those that it says it did.</summary>
    public void DropOldest(long keptBytes)
    {
        // A call that never returned may or may not have saved its letter.
        long unconfirmed = Core.Outbox.Publishes.Saved - Core.Outbox.Publishes.Confirmed;
        List<Letter> saved = [.. Sent.Where(letter => !_unreturned.Contains(letter))];
        Letter[] doubtful = [.. saved.TakeLast((int)unconfirmed)];
        Excused.UnionWith(doubtful);
        Core.DropOldest(keptBytes);
        long kept = Core.Outbox.Publishes.Saved - Core.Outbox.Publishes.Confirmed;
        Excused.ExceptWith(doubtful.TakeLast((int)kept - _unreturned.Count));
    }

    protected override void Started()
    {
        if (Remaining > 0)
            RunAfter(Network.Random.Milliseconds(0.1, LongestPause.TotalMilliseconds), PublishBurst);
    }

    protected override void Pumped()
    {
        base.Pumped();
        if (_flush is var (ticket, through) && Core.Outbox.SyncsCompleted >= ticket)
        {
            _atRisk.RemoveAll(saved => saved.Letter.Number < through);
            _flush = null;
            testPromiseOf(this);
        }

        int confirmed = _atRisk.FindIndex(saved => saved.Count > Core.Outbox.Publishes.Confirmed);
        confirmed = confirmed < 0 ? _atRisk.Count : confirmed;
        _atRisk.RemoveRange(0, confirmed);
        if (confirmed > 0)
            testPromiseOf(Broker ?? Network.Broker);
    }

    protected override void Died(bool lostPower)
    {
        _flush = null;

        // A real call does not return before its letter is written.
        Letter[] unwritten = [.. _atRisk.Where(saved => saved.Count > Core.Outbox.Publishes.Written).Select(saved => saved.Letter)];
        _unreturned.UnionWith(unwritten);
        Excused.UnionWith(unwritten);
        if (lostPower)
            Excused.UnionWith(_atRisk.Select(saved => saved.Letter));
    }

    protected override IEndpoint Boot()
    {
        // Opening an outbox syncs it.
        IEndpoint endpoint = base.Boot();
        _atRisk.Clear();
        return endpoint;
    }

    private void PublishBurst()
    {
        SeededRandom random = Network.Random;
        string topic = random.Pick(Topics);
        for (int burst = random.Pick(1, 1, 1, 3, 10, 40); burst > 0 && Remaining > 0 && !Core.Outbox.HasUnwritten; burst--)
        {
            Remaining--;
            topic = random.Chance(TopicChanges) ? random.Pick(Topics) : topic;
            Save(
                topic,
                random.Chance(0.002) ? random.Next(30_000, 90_000)
                : random.Chance(LargeBodies) ? random.Next(1000, 4000)
                : random.Next(Letter.MinBytes, 100));
        }

        if (_flush is null && random.Chance(Flushes))
            _flush = (Core.Outbox.RequestSync(), Attempted.Count);
        Started();
    }

    private void Save(string topic, int bodyBytes)
    {
        var letter = new Letter(id, Attempted.Count);
        Attempted.Add((letter, topic));
        Excused.Add(letter);
        _unreturned.Add(letter);
        Envelope envelope = Envelop(topic);
        if (envelope.ExpiresAfterMs < TimeSpan.FromHours(1).TotalMilliseconds)
            Perishable.Add(letter);
        Core.Commands.Publish(envelope, letter.ToBody(bodyBytes));
        Excused.Remove(letter);
        _unreturned.Remove(letter);
        _atRisk.Add((letter, Core.Outbox.Publishes.Saved));
    }
}
