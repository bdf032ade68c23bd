using System.Collections.Concurrent;
using System.Net;
using System.Net.Sockets;

namespace HarakaMQ.Tests.Rigs;

/// <summary>Stands between clients and a broker on loopback, one client at a time, and keeps every datagram.</summary>
internal sealed class Wiretap : IDisposable
{
    private readonly UdpClient _front = new(new IPEndPoint(IPAddress.Loopback, 0));
    private readonly UdpClient _back = new(new IPEndPoint(IPAddress.Loopback, 0));
    private volatile IPEndPoint _client;

    public Wiretap(int brokerPort)
    {
        Broker = new IPEndPoint(IPAddress.Loopback, brokerPort);
        _ = ForwardAsync(_front, datagram =>
        {
            _client = datagram.RemoteEndPoint;
            Up.Enqueue(datagram.Buffer);
            Array.ForEach(Forge(datagram.Buffer), forged => _back.Send(forged, Broker));
            _back.Send(datagram.Buffer, Broker);
        });
        _ = ForwardAsync(_back, datagram =>
        {
            Down.Enqueue(datagram.Buffer);
            Array.ForEach(Forge(datagram.Buffer), forged => _front.Send(forged, _client));
            _front.Send(datagram.Buffer, _client);
        });
    }

    public IPEndPoint Broker { get; }

    public int Port => ((IPEndPoint)_front.Client.LocalEndPoint).Port;

    public ConcurrentQueue<byte[]> Up { get; } = new();

    public ConcurrentQueue<byte[]> Down { get; } = new();

    /// <summary>What to send ahead of each datagram, in either direction.</summary>
    public Func<byte[], byte[][]> Forge { get; set; } = _ => [];

    public void Dispose()
    {
        _front.Dispose();
        _back.Dispose();
    }

    private static async Task ForwardAsync(UdpClient socket, Action<UdpReceiveResult> forward)
    {
        socket.Client.ReceiveBufferSize = 1 << 20;
        try
        {
            while (true)
                forward(await socket.ReceiveAsync().ConfigureAwait(false));
        }
        catch (Exception error) when (error is SocketException or ObjectDisposedException)
        {
            // The end.
        }
    }
}
