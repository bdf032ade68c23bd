using HarakaMQ.Broker.FrontEnds.Amqp.Codec;
using HarakaMQ.Primitives;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Simulator.Amqp;

/// <summary>A RabbitMQ program that reconnects to any broker. It sends each letter once, and notes what became of it.</summary>
/// <param name="network">Where it runs.</param>
/// <param name="user">Null where there is no secret.</param>
/// <param name="setUp">What it sends on each connection. Each frame has one answer.</param>
internal sealed class AmqpProgram(Network network, (string, string)? user, Frame[] setUp)
{
    private const ushort HeartbeatSeconds = 10;

    private readonly Queue<(Letter Letter, Frame[] Frames)> _unsent = new();
    private readonly SortedDictionary<ulong, Letter> _unconfirmed = [];
    private readonly List<byte> _body = [];
    private AmqpLink? _link;
    private Instant _heardAt;
    private int _answersDue;
    private ulong _sequence;
    private int _held;
    private Frame? _delivery;
    private ulong _bodyBytes;
    private bool _isStopped;

    public double DropChance { get; set; }

    /// <summary>How many deliveries the broker may let it hold.</summary>
    public int MaxHeld { get; init; }

    /// <summary>Is given each delivery's queue and letter, and whether it is marked as redelivered.</summary>
    public Action<string, Letter, bool>? Receiver { get; init; }

    public HashSet<Letter> Acked { get; } = [];

    public HashSet<Letter> Nacked { get; } = [];

    public bool IsReady => _link?.IsOpen == true && _answersDue == 0;

    public bool IsSettled => IsReady && _unsent.Count + _unconfirmed.Count == 0;

    public void Start()
    {
        if (_isStopped)
            return;

        if (_link?.IsOpen == true && network.Clock.Now - _heardAt < TimeSpan.FromSeconds(3 * HeartbeatSeconds))
            _link.Send(Frame.Heartbeat);
        else
            Connect();
        network.Clock.After(network.Random.Milliseconds(50, 3000), Start);
    }

    public void Stop()
    {
        _isStopped = true;
        _link!.Cut(tellsBroker: network.Random.Chance(0.5));
    }

    public void Publish(Letter letter, Frame[] frames)
    {
        _unsent.Enqueue((letter, frames));
        Flush();
    }

    private void Connect()
    {
        _link?.Cut(tellsBroker: network.Random.Chance(0.5));
        _link = new AmqpLink(network.Random.Pick(network.Brokers)) { Delay = network.Random.Milliseconds(0.1, 100), Receiver = Handle };
        _link.Open(user, HeartbeatSeconds).Send([Frame.Of(Method.ConfirmSelect, (byte)0), .. setUp]);
        (_heardAt, _answersDue, _sequence, _held) = (network.Clock.Now, 5 + setUp.Length, 0, 0);
        _unconfirmed.Clear();
    }

    private void Flush()
    {
        while (IsReady && _unsent.TryDequeue(out (Letter Letter, Frame[] Frames) next))
        {
            _unconfirmed[++_sequence] = next.Letter;
            _link!.Send(next.Frames);
        }
    }

    private void Handle(Frame frame)
    {
        _heardAt = network.Clock.Now;
        if (network.Random.Chance(DropChance))
        {
            _link!.Cut(tellsBroker: network.Random.Chance(0.5));
        }
        else if (frame.Type is Frame.Header or Frame.Body)
        {
            HandleContent(frame);
        }
        else if (frame.Method is Method.BasicAck or Method.BasicNack)
        {
            HandleConfirm(frame.Method == Method.BasicAck ? Acked : Nacked, frame.Counted.Number, frame.Counted.Flag);
        }
        else if (frame.Method is Method.ConnectionClose or Method.ChannelClose)
        {
            network.Require(frame.Code == 320, $"An honest client was refused: {frame.Text}");
        }
        else if (frame.Method is not (Method.None or Method.ConnectionBlocked or Method.ConnectionUnblocked))
        {
            _delivery = frame.Method == Method.BasicDeliver ? frame : null;
            _answersDue -= _delivery is null ? 1 : 0;
            Flush();
        }
    }

    private void HandleConfirm(HashSet<Letter> fate, ulong sequence, bool isMultiple)
    {
        network.Require(_unconfirmed.ContainsKey(sequence), "A publish was confirmed twice, or before it was made.");
        foreach (ulong each in _unconfirmed.Keys.Where(each => each == sequence || (isMultiple && each < sequence)).ToList())
        {
            fate.Add(_unconfirmed[each]);
            _unconfirmed.Remove(each);
        }
    }

    private void HandleContent(Frame frame)
    {
        if (frame.Type == Frame.Header)
        {
            _bodyBytes = frame.Counted.Number;
            _body.Clear();
            return;
        }

        _body.AddRange(frame.Payload);
        if ((ulong)_body.Count < _bodyBytes)
            return;

        (AmqpLink link, (ulong tag, bool isRedelivered)) = (_link!, _delivery!.Counted);
        network.Require(++_held <= MaxHeld, "A channel was sent more than its prefetch count.");
        Receiver!(_delivery.Consumer, Letter.Read([.. _body]) ?? throw network.Broken("A body was damaged."), isRedelivered);
        network.Clock.After(network.Random.Milliseconds(0.1, 50), () =>
        {
            _held -= link == _link ? 1 : 0;
            link.Send(network.Random.Chance(0.05) ? Frame.Of(Method.BasicReject, tag, (byte)1) : Frame.Of(Method.BasicAck, tag, (byte)0));
        });
    }
}
