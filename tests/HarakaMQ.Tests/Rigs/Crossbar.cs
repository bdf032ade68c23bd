using System.Collections.Concurrent;
using System.Net;
using System.Net.Sockets;

namespace HarakaMQ.Tests.Rigs;

/// <summary>
/// Forwards advertised loopback ports to the ones that brokers bind, as a NAT would, and can cut brokers off from each other.
/// </summary>
internal sealed class Crossbar : IDisposable
{
    private readonly ConcurrentDictionary<(int From, int To), bool> _cut = [];
    private readonly CancellationTokenSource _stop = new();

    /// <summary>Returns the port that leads to <paramref name="bound"/>.</summary>
    public int Advertise(int bound)
    {
        UdpClient front = Open(Ports.Reserve());
        Dictionary<IPEndPoint, UdpClient> backs = [];
        _ = ForwardAsync(front, datagram =>
        {
            IPEndPoint caller = datagram.RemoteEndPoint;
            if (!backs.TryGetValue(caller, out UdpClient back))
                _ = ForwardAsync(back = backs[caller] = Open(0), answer => Send(front, answer.Buffer, bound, caller.Port));
            Send(back, datagram.Buffer, caller.Port, bound);
        });
        return ((IPEndPoint)front.Client.LocalEndPoint).Port;
    }

    /// <summary>With <paramref name="isOneWay"/> the one still hears the others.</summary>
    public void Cut(int one, IEnumerable<int> others, bool isOneWay = false)
    {
        foreach (int other in others)
        {
            _cut[(one, other)] = true;
            if (!isOneWay)
                _cut[(other, one)] = true;
        }
    }

    public void Heal() => _cut.Clear();

    public void Dispose() => _stop.Cancel();

    private static UdpClient Open(int port) => new(new IPEndPoint(IPAddress.Loopback, port)) { Client = { ReceiveBufferSize = 1 << 20 } };

    private void Send(UdpClient socket, byte[] datagram, int from, int to)
    {
        if (!_cut.ContainsKey((from, to)))
            socket.Send(datagram, new IPEndPoint(IPAddress.Loopback, to));
    }

    private async Task ForwardAsync(UdpClient socket, Action<UdpReceiveResult> forward)
    {
        using (socket)
        {
            while (!_stop.IsCancellationRequested)
            {
                try
                {
                    forward(await socket.ReceiveAsync(_stop.Token).ConfigureAwait(false));
                }
                catch (Exception error) when (error is SocketException or OperationCanceledException or ObjectDisposedException)
                {
                    // A lost datagram, or the end.
                }
            }
        }
    }
}
