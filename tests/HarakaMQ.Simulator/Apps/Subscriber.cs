using HarakaMQ.Client.Core;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.UdpTransport;

namespace HarakaMQ.Simulator.Apps;

/// <summary>An app with one subscription and automatic acks. It checks each message as it comes against what may be repeated.</summary>
internal sealed class Subscriber(Network network, string name, string filter, Func<Letter, string> topicOf) : Device(network, name)
{
    private readonly HashSet<Letter> _seen = [];
    private readonly HashSet<Letter> _mayRepeat = [];
    private readonly Dictionary<int, int> _lastInRun = [];

    // Acks that a power cut may take, each with its count in this run's outbox.
    private readonly Queue<(Letter Letter, long Count)> _acksAtRisk = new();
    private Letter? _inHandler;

    public string Filter => filter;

    public PrefetchBuffer PrefetchBuffer { get; private set; } = null!;

    /// <summary>The longest that its handler takes, now and then. Usually it takes no time.</summary>
    public TimeSpan LongestHandling { get; set; }

    /// <summary>While set, its handler takes no new message.</summary>
    public bool IsStuck { get; set; }

    /// <summary>Each letter once, in the order in which it first came.</summary>
    public List<Letter> Received { get; } = [];

    public List<Letter> Repeats { get; } = [];

    public override bool IsSettled => base.IsSettled && _inHandler is null;

    protected override IEndpoint Boot()
    {
        IEndpoint endpoint = base.Boot();
        _acksAtRisk.Clear();
        _lastInRun.Clear();
        PrefetchBuffer = Core.Consumers.OpenSubscription(filter);
        return endpoint;
    }

    protected override void Pumped()
    {
        base.Pumped();
        while (_acksAtRisk.TryPeek(out var ack) && ack.Count <= Core.Outbox.Control.Confirmed)
            _acksAtRisk.Dequeue();

        long saved = Core.Outbox.Control.Saved;
        while (_inHandler is null && !IsStuck && !Core.Outbox.HasUnwritten
            && Core.Consumers.TryTake(PrefetchBuffer, Now, out Delivered next))
        {
            Handle(next);
        }

        if (Core.Outbox.Control.Saved > saved && Core.NeedsAdvance)
            RunAfter(TimeSpan.Zero, () => { });
    }

    protected override void Died(bool lostPower)
    {
        if (_inHandler is { } letter)
            _mayRepeat.Add(letter);
        _mayRepeat.UnionWith(_acksAtRisk.Where(ack => lostPower || ack.Count > Core.Outbox.Control.Written).Select(ack => ack.Letter));
        _inHandler = null;
    }

    private void Handle(Delivered delivered)
    {
        Letter letter = Letter.Read(delivered.Body.Span) ?? throw Network.Broken($"{Name} got a damaged body.");
        Network.Require(delivered.Metadata.RoutingKey == topicOf(letter), $"{Name} got {letter} under the wrong topic.");
        Network.Require(letter.Number > _lastInRun.GetValueOrDefault(letter.Publisher, -1), $"{Name} got {letter} twice or out of order.");
        _lastInRun[letter.Publisher] = letter.Number;
        if (_seen.Add(letter))
        {
            Received.Add(letter);
        }
        else
        {
            Network.Require(_mayRepeat.Remove(letter), $"{Name} got {letter} again after acknowledging it.");
            Network.Require(delivered.Redelivered, $"{Name} got {letter} again, not marked as redelivered.");
            Repeats.Add(letter);
        }

        _inHandler = letter;
        if (LongestHandling > TimeSpan.Zero && Network.Random.Chance(0.1))
            RunAfter(Network.Random.Between(TimeSpan.Zero, LongestHandling), Acknowledge);
        else
            Acknowledge();

        void Acknowledge()
        {
            Core.Consumers.Settle(PrefetchBuffer, delivered.Receipt, Disposition.Acknowledge);
            _acksAtRisk.Enqueue((letter, Core.Outbox.Control.Saved));
            _inHandler = null;
        }
    }
}
