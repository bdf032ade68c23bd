using System.Net;
using System.Net.Sockets;
using System.Reflection;
using HarakaMQ.Client.Core;
using HarakaMQ.Protocol;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Tests.UdpTransport;

public sealed class EndpointDriverTests
{
    [Fact]
    public async Task A_socket_that_the_system_has_taken_away_is_replaced()
    {
        Assert.SkipUnless(OperatingSystem.IsLinux(), "It relies on what shutting a UDP socket down does on Linux.");
        var endpoint = new AdminCall(new StatusRequest(), [], key: null, new NameResolver(opensSockets: false), SystemServices.NextRandom);
        using var driver = new EndpointDriver("test", endpoint, _ => { }, _ => { });
        UdpSocket socket = UdpSocket.Bind(new IPEndPoint(IPAddress.Loopback, Ports.Reserve()));
        var inner = (Socket)typeof(UdpSocket).GetProperty("Socket", BindingFlags.NonPublic | BindingFlags.Instance).GetValue(socket);
        inner.Connect(socket.LocalEndPoint);
        inner.Shutdown(SocketShutdown.Both);

        lock (driver.Gate)
            driver.Add(socket);

        await Patience.Until(() => inner.SafeHandle.IsClosed, "the dead socket was closed");
        using var sender = new UdpClient(new IPEndPoint(IPAddress.Loopback, 0));
        await Patience.Until(
            () => sender.Send([1], socket.LocalEndPoint) == 1 && endpoint.Dialer.Traffic.Received > 0, "a new socket received a datagram");
    }
}
