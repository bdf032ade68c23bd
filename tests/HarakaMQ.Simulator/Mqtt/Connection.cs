using HarakaMQ.Broker.FrontEnds.Mqtt;
using HarakaMQ.Primitives;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Simulator.Mqtt;

/// <summary>A TCP connection to a broker's MQTT front end. Bytes keep their order, and are cut into pieces anywhere.</summary>
internal sealed class Connection
{
    private readonly List<byte> _atBroker = [];
    private readonly List<byte> _atClient = [];
    private readonly BrokerMachine _broker;
    private readonly int _life;
    private bool _isServeDue;
    private bool _hasEnded;
    private bool _isCut;
    private bool _hasBrokerHungUp;

    public Connection(BrokerMachine broker, PeerAddress? from = null)
    {
        _broker = broker;
        _life = broker.IsRunning ? broker.Starts : -1;
        PeerAddress peer = from ?? Network.NextAddress();
        broker.Run(() => Far = broker.Core.Mqtt.Open(broker.Now, peer, ServeSoon));
    }

    public TimeSpan Delay { get; init; } = TimeSpan.FromMilliseconds(1);

    /// <summary>What has arrived, unless <see cref="Receiver"/> takes it.</summary>
    public List<Packet> Received { get; } = [];

    public Action<Packet>? Receiver { get; init; }

    /// <summary>While set, the client reads nothing.</summary>
    public bool IsStalled { get; set; }

    /// <summary>The broker's end.</summary>
    public MqttConnection Far { get; private set; } = null!;

    public bool IsOpen => !_isCut && !_hasBrokerHungUp && IsBrokerAlive;

    /// <summary>What the client has sent, and the broker has not asked for.</summary>
    public int UnreadBytes => _atBroker.Count;

    private bool IsBrokerAlive => _broker.IsRunning && _broker.Starts == _life;

    private Network Network => _broker.Network;

    public void Send(params IEnumerable<Packet> packets) => Send([.. packets.SelectMany(packet => packet.ToBytes())]);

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
        while (!_isCut && Packet.Take(_atClient) is { } packet)
            (Receiver ?? Received.Add)(packet);
        _hasBrokerHungUp |= isLast;
    }
}
