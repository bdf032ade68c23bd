using System.Net;
using System.Net.Sockets;

namespace HarakaMQ.Tests.Rigs;

/// <summary>
/// A UDP relay on loopback that counts datagrams and, if hostile, drops 20%, repeats, reorders, flips bits and changes port.
/// </summary>
internal sealed class Relay : IDisposable
{
    private const int DatagramsPerPort = 200;

    private readonly UdpClient _front = new(new IPEndPoint(IPAddress.Loopback, 0));
    private readonly Dictionary<IPEndPoint, Route> _routes = [];
    private readonly IPEndPoint _broker;
    private readonly bool _hostile;
    private readonly Random _dice = new(1);
    private readonly Lock _gate = new();
    private bool _disposed;

    public Relay(int brokerPort, bool hostile = false)
    {
        (_broker, _hostile) = (new IPEndPoint(IPAddress.Loopback, brokerPort), hostile);
        Listen(_front, FromClient);
    }

    public int Port => ((IPEndPoint)_front.Client.LocalEndPoint).Port;

    public string Address => $"127.0.0.1:{Port}";

    public bool IsCut { get; set; }

    public int Up { get; private set; }

    public int Down { get; private set; }

    public int PortChanges { get; private set; }

    public void Dispose()
    {
        lock (_gate)
        {
            _disposed = true;
            _front.Dispose();
            foreach (Route route in _routes.Values)
                route.Back?.Dispose();
        }
    }

    private void Listen(UdpClient socket, Action<byte[], IPEndPoint> received) => _ = Task.Run(async () =>
    {
        while (socket.Client is { SafeHandle.IsClosed: false })
        {
            try
            {
                UdpReceiveResult result = await socket.ReceiveAsync();
                lock (_gate)
                {
                    if (!_disposed)
                        received(result.Buffer, result.RemoteEndPoint);
                }
            }
            catch (Exception error) when (error is SocketException or ObjectDisposedException)
            {
            }
        }
    });

    private void FromClient(byte[] datagram, IPEndPoint client)
    {
        Up++;
        if (!_routes.TryGetValue(client, out Route route))
            _routes[client] = route = new Route();
        if (route.Back is null || (_hostile && ++route.Datagrams % DatagramsPerPort == 0))
        {
            PortChanges += route.Back is null ? 0 : 1;
            route.Back?.Dispose();
            route.Back = new UdpClient(new IPEndPoint(IPAddress.Loopback, 0));
            Listen(route.Back, (answer, _) =>
            {
                Down++;
                Pass(answer, _front, client, ref route.HeldDown);
            });
        }

        Pass(datagram, route.Back, _broker, ref route.HeldUp);
    }

    private void Pass(byte[] datagram, UdpClient socket, IPEndPoint to, ref byte[] held)
    {
        if (IsCut || Chance(0.2))
            return;
        if (Chance(0.02))
            datagram[_dice.Next(datagram.Length)] ^= (byte)(1 << _dice.Next(8));
        if (held is null && Chance(0.1))
        {
            held = datagram;
            return;
        }

        socket.Send(datagram, to);
        if (Chance(0.1))
            socket.Send(datagram, to);
        if (held is not null)
            socket.Send(held, to);
        held = null;
    }

    private bool Chance(double probability) => _hostile && _dice.NextDouble() < probability;

    private sealed class Route
    {
        public UdpClient Back;
        public int Datagrams;
        public byte[] HeldUp;
        public byte[] HeldDown;
    }
}
