using HarakaMQ.Broker.FrontEnds.Streams;
using HarakaMQ.Primitives;

namespace HarakaMQ.Simulator.Machines;

/// <summary>A TCP connection to a front end. Bytes keep their order, and are cut into pieces anywhere.</summary>
internal abstract class TcpConnection<TPacket>
    where TPacket : class
{
    private readonly List<byte> _atBroker = [];
    private readonly List<byte> _atClient = [];
    private readonly BrokerMachine _broker;
    private readonly int _life;
    private bool _isServeDue;
    private bool _hasEnded;
    private bool _isCut;
    private bool _hasBrokerHungUp;

    protected TcpConnection(BrokerMachine broker, PeerAddress? from, Func<StreamFrontEnd> frontEnd)
    {
        _broker = broker;
        _life = broker.IsRunning ? broker.Starts : -1;
        PeerAddress peer = from ?? Network.NextAddress();
        broker.Run(() => Far = frontEnd().Open(broker.Now, peer, ServeSoon));
    }

    public TimeSpan Delay { get; init; } = TimeSpan.FromMilliseconds(1);

    /// <summary>What has arrived, unless <see cref="Receiver"/> takes it.</summary>
    public List<TPacket> Received { get; } = [];

    public Action<TPacket>? Receiver { get; init; }

    /// <summary>While set, the client reads nothing.</summary>
    public bool IsStalled { get; set; }

    /// <summary>The broker's end.</summary>
    public StreamConnection Far { get; private set; } = null!;

    public bool IsOpen => !_isCut && !_hasBrokerHungUp && IsBrokerAlive;

    /// <summary>What the client has sent, and the broker has not asked for.</summary>
    public int UnreadBytes => _atBroker.Count;

    private bool IsBrokerAlive => _broker.IsRunning && _broker.Starts == _life;

    private Network Network => _broker.Network;

    public void Send(byte[] bytes) => Network.Clock.After(Delay, () =>
    {
        if (!_isCut)
            _atBroker.AddRange(bytes);
        ServeSoon();
    });

    /// <summary>Loses all that is on its way. The broker finds out only if it is told.</summary>
    public void Cut(bool tellsBroker)
    {
        _isCut = true;
        Network.Clock.After(Delay, () =>
        {
            _hasEnded |= tellsBroker;
            ServeSoon();
        });
    }

    /// <summary>Removes the first packet, if all of it is there.</summary>
    protected abstract TPacket? Take(List<byte> bytes);

    private void ServeSoon()
    {
        if (!_isServeDue && IsBrokerAlive)
            _broker.RunAfter(TimeSpan.Zero, Serve);
        _isServeDue = true;
    }

    private void Serve()
    {
        _isServeDue = false;
        if (_atBroker.Count > 0 && Far.WantsBytes)
        {
            int count = Math.Min(_atBroker.Count, Network.Random.Chance(0.2) ? Network.Random.Next(1, 9) : PacketInput.ReadBytes);
            Far.HandleBytes(_broker.Now, [.. _atBroker[..count]]);
            _atBroker.RemoveRange(0, count);
        }
        else if (_atBroker.Count == 0 && _hasEnded)
        {
            _hasEnded = false;
            Far.HandleEnd(_broker.Now);
        }

        byte[] bytes = new byte[IsStalled ? 0 : Far.UnsentBytes];
        bool isOver = Far.IsOver;
        if (bytes.Length > 0)
            Far.TakeOutput(bytes);
        if (bytes.Length > 0 || isOver)
            Network.Clock.After(Delay, () => Arrive(bytes, isOver));
    }

    private void Arrive(byte[] bytes, bool isLast)
    {
        _atClient.AddRange(bytes);
        while (!_isCut && Take(_atClient) is { } packet)
            (Receiver ?? Received.Add)(packet);
        _hasBrokerHungUp |= isLast;
    }
}
