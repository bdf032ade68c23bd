using HarakaMQ.Client.Core;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.UdpTransport;

namespace HarakaMQ.Simulator.Apps;

/// <summary>An app that sends commands and requests with deadlines, while its date jumps. It checks each one that a service runs.</summary>
internal sealed class Caller(Network network) : Device(network, "caller")
{
    private const long Day = 86_400_000_000;

    // The most by which two of the brokers' clocks run apart, and by which a member follows its master's.
    private const double Drift = 0.04;
    private static readonly TimeSpan SyncError = TimeSpan.FromMilliseconds(100);

    private readonly List<Call> _calls = [];
    private readonly HashSet<(Service, int)> _ranAtMostOnce = [];
    private (long Least, long Most) _dateErrors;
    private PrefetchBuffer _replies = null!;
    private string _inbox = "";

    /// <summary>While set, it calls by itself.</summary>
    public bool IsBusy { get; set; }

    public HashSet<int> Ran { get; } = [];

    public HashSet<int> Answered { get; } = [];

    private int BrokerStarts => Network.Brokers.Sum(broker => broker.Starts);

    /// <summary>Returns its number.</summary>
    public int Send(string topic, TimeSpan life, bool isRequest, bool atMostOnce)
    {
        var envelope = new Envelope(topic, isRequest ? Names.RequestExchange : null, Mandatory: isRequest) { Validity = ValidFor(life) };
        byte[] body = new Letter(0, _calls.Count).ToBody(Letter.MinBytes);
        _calls.Add(new Call(Network.Clock.Now, life, BrokerStarts, isRequest ? _inbox : null));
        if (atMostOnce)
            Core.PublishAtMostOnce(Now, envelope, body);
        else
            Core.Commands.Publish(envelope, body);
        return _calls.Count - 1;
    }

    /// <summary>A service's handler.</summary>
    public void Serve(Service service, Delivered delivered)
    {
        int number = Letter.Read(delivered.Body.Span)!.Value.Number;
        Call call = _calls[number];
        bool atMostOnce = !delivered.Receipt.NeedsSettling;
        Network.Require(!atMostOnce || _ranAtMostOnce.Add((service, number)), $"At-most-once call {number} ran twice.");

        // Only the date tells how long brokers were down, so an error in it that is too small to notice passes into the deadline.
        NoteDates();
        TimeSpan excused = TimeSpan.FromMicroseconds(call.BrokerStarts == BrokerStarts ? 0 : _dateErrors.Most - _dateErrors.Least);
        TimeSpan age = Network.Clock.Now - call.SentAt;
        Network.Require(
            age <= call.Life + excused + (Network.Brokers.Count > 1 ? (Drift * age) + SyncError : TimeSpan.FromMilliseconds(1)),
            $"Call {number} was valid for {call.Life}, and began after {age}.");
        Ran.Add(number);
        if (call.Inbox is not null && atMostOnce)
            service.Core.PublishAtMostOnce(service.Now, new Envelope(call.Inbox, Exchange: ""), delivered.Body.Span);
        else if (call.Inbox is not null)
            service.Core.Commands.Publish(new Envelope(call.Inbox, Exchange: ""), delivered.Body.Span);
    }

    /// <summary>Notes by how much the brokers' dates are wrong, beside whole days.</summary>
    public void NoteDates()
    {
        foreach (BrokerMachine broker in Network.Brokers)
        {
            long error = (long)Math.IEEERemainder(broker.Date - Network.Clock.Now.Microseconds - DateShift, Day);
            _dateErrors = (Math.Min(_dateErrors.Least, error), Math.Max(_dateErrors.Most, error));
        }
    }

    protected override IEndpoint Boot()
    {
        IEndpoint endpoint = base.Boot();
        _inbox = $"{Scope.GeneratedPrefix(Core.KeyName)}{Network.Random.NextId():x16}";
        var queue = new DeclareQueue(_inbox, new QueueSettings(Durable: false, Exclusive: true, AutoDelete: false), IsGenerated: true);
        Core.Declare(queue);
        Core.Record(queue);
        _replies = Core.Consumers.Open(new Consume(0, _inbox, Limits.PrefetchMessages, Limits.PrefetchBytes, Exclusive: true));
        return endpoint;
    }

    protected override void Started() => RunAfter(Network.Random.Milliseconds(1, 1000), () =>
    {
        SeededRandom random = Network.Random;
        if (!IsBusy)
            return;

        DateShift += random.Chance(0.1) ? random.Pick(-300, -1, 1, 300) * Day : 0;
        TimeSpan life = TimeSpan.FromSeconds(random.Pick(0.3, 2, 2, 10, 60));
        if (!Core.Outbox.HasUnwritten)
            Send($"doors.{random.Next(4)}", life, isRequest: random.Chance(0.5), atMostOnce: random.Chance(0.3));
        Started();
    });

    protected override void Pumped()
    {
        base.Pumped();
        while (!Core.Outbox.HasUnwritten && Core.Consumers.TryTake(_replies, Now, out Delivered reply))
        {
            int number = Letter.Read(reply.Body.Span)!.Value.Number;
            Network.Require(Ran.Contains(number) && _calls[number].Inbox == _inbox, $"Call {number} has a reply that is not its own.");
            Answered.Add(number);
            Core.Consumers.Settle(_replies, reply.Receipt, Disposition.Acknowledge);
            RunAfter(TimeSpan.Zero, () => { });
        }
    }

    private sealed record Call(Instant SentAt, TimeSpan Life, int BrokerStarts, string? Inbox);
}
