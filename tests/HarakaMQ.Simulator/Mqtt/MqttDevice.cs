using HarakaMQ.Primitives;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Simulator.Mqtt;

/// <summary>Keeps a session connected to any broker. Its own state survives everything, as exactly once demands of a client.</summary>
internal sealed class MqttDevice(Network network, ClientSession session)
{
    private const int KeepAliveSeconds = 20;

    private Connection? _connection;
    private Instant _heardAt;
    private Instant _asleepUntil;

    public ClientSession Session => session;

    /// <summary>Asked before and after each packet that it sends, and before each that it handles.</summary>
    public Func<bool> Drops { get; set; } = () => false;

    /// <summary>The longest that it stays away after such a drop.</summary>
    public TimeSpan LongestSleep { get; set; } = TimeSpan.FromMilliseconds(1);

    public bool IsSettled => session is { IsSettled: true, IsConnected: true } && _connection!.IsOpen;

    public void Start()
    {
        TimeSpan silence = network.Clock.Now - _heardAt;
        if (_connection?.IsOpen == true && silence < TimeSpan.FromSeconds(KeepAliveSeconds))
        {
            if (session.IsConnected && silence.TotalSeconds > KeepAliveSeconds / 2)
                _connection.Send(Packet.Ping);
        }
        else if (network.Clock.Now >= _asleepUntil)
        {
            Connect();
        }

        network.Clock.After(network.Random.Milliseconds(50, 1000), Start);
    }

    public void Publish(string topic, byte[] payload, int qos)
    {
        session.Publish(topic, payload, qos);
        Flush();
    }

    private void Connect()
    {
        _connection?.Cut(tellsBroker: network.Random.Chance(0.5));
        _connection = new Connection(network.Random.Pick(network.Brokers))
        {
            Delay = network.Random.Milliseconds(0.1, 100),
            Receiver = Handle,
        };
        _heardAt = network.Clock.Now;
        session.Connect(KeepAliveSeconds);
        Flush();
    }

    private void Handle(Packet packet)
    {
        _heardAt = network.Clock.Now;
        if (IsDropped())
            return;

        try
        {
            session.Handle(packet);
        }
        catch (InvalidOperationException error)
        {
            throw network.Broken(error.Message);
        }

        Flush();
    }

    private void Flush()
    {
        while (_connection?.IsOpen == true && session.Output.TryDequeue(out Packet? packet) && !IsDropped())
        {
            // The packet arrives, and its answer may not.
            Connection connection = _connection;
            connection.Send(packet);
            if (Drops())
                network.Clock.After(connection.Delay, () => Cut(connection));
        }
    }

    private bool IsDropped()
    {
        bool drops = Drops();
        if (drops)
            Cut(_connection!);
        return drops;
    }

    private void Cut(Connection connection)
    {
        connection.Cut(tellsBroker: network.Random.Chance(0.5));
        _asleepUntil = network.Clock.Now + network.Random.Milliseconds(1, LongestSleep.TotalMilliseconds);
    }
}
