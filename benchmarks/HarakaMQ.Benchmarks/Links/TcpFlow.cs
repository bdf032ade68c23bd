using System.Net;
using System.Net.Sockets;
using System.Text;

namespace HarakaMQ.Benchmarks.Links;

/// <summary>A bulk TCP upload that competes for a link.</summary>
internal sealed class TcpFlow : IDisposable
{
    private const int TcpCongestion = 13;

    private readonly Socket _sender = new(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp) { LingerState = new(true, 0) };
    private readonly TcpListener _listener = new(IPAddress.Loopback, 0);
    private long _received;

    public TcpFlow(Link link, string congestionControl)
    {
        _listener.Start();
        _sender.SetRawSocketOption((int)ProtocolType.Tcp, TcpCongestion, Encoding.ASCII.GetBytes(congestionControl));
        _sender.Connect(IPAddress.Parse(link.Host), ((IPEndPoint)_listener.LocalEndpoint).Port);
        _ = SendAsync();
        _ = ReceiveAsync();
    }

    public long ReceivedBytes => Interlocked.Read(ref _received);

    public void Dispose()
    {
        _sender.Dispose();
        _listener.Dispose();
    }

    private async Task SendAsync()
    {
        for (byte[] block = new byte[65_536]; ;)
            await _sender.SendAsync(block);
    }

    private async Task ReceiveAsync()
    {
        using Socket receiver = await _listener.AcceptSocketAsync();
        for (byte[] block = new byte[65_536]; await receiver.ReceiveAsync(block) is > 0 and var length;)
            Interlocked.Add(ref _received, length);
    }
}
