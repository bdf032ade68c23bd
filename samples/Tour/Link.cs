using System.Net;
using System.Net.Sockets;

namespace Tour;

/// <summary>Stands in for the sensor's radio: passes datagrams between one client and the broker, unless it is cut.</summary>
internal sealed class Link : IDisposable
{
    private readonly UdpClient _socket = new(new IPEndPoint(IPAddress.Loopback, 0));

    public Link(IPEndPoint broker) => _ = RelayAsync(broker);

    public int Port => ((IPEndPoint)_socket.Client.LocalEndPoint!).Port;

    public bool IsCut { get; set; }

    public void Dispose() => _socket.Dispose();

    private async Task RelayAsync(IPEndPoint broker)
    {
        IPEndPoint? client = null;
        while (true)
        {
            try
            {
                UdpReceiveResult datagram = await _socket.ReceiveAsync();
                bool fromBroker = datagram.RemoteEndPoint.Equals(broker);
                client = fromBroker ? client : datagram.RemoteEndPoint;
                if (!IsCut)
                    await _socket.SendAsync(datagram.Buffer, fromBroker ? client : broker);
            }
            catch (SocketException)
            {
                // Windows reports here that the broker's port was closed.
            }
            catch (ObjectDisposedException)
            {
                return;
            }
        }
    }
}
