using System.Net;
using System.Net.Sockets;
using HarakaMQ.Client.Core;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Tests.UdpTransport;

public sealed class EndpointDriverTests
{
    private readonly NameResolver _names = new(new SocketSet(bindsOnDemand: false));

    [Theory]
    [InlineData(true)]
    [InlineData(false)]
    public async Task A_socket_that_the_system_has_taken_away_is_replaced(bool isPolled)
    {
        Assert.SkipUnless(OperatingSystem.IsLinux(), "It relies on what shutting a UDP socket down does on Linux.");
        var endpoint = new AdminCall(new StatusRequest(), [], key: null, _names, SystemServices.NextRandom);
        using var own = new DriverThreads("test");
        using var driver = new EndpointDriver(isPolled ? DriverThreads.OfClients : own, endpoint, _names, _ => { }, _ => { });
        UdpSocket socket = UdpSocket.Bind(new IPEndPoint(IPAddress.Loopback, Ports.Reserve()));
        Socket inner = socket.Field<Socket>();
        inner.Connect(socket.LocalEndPoint);
        inner.Shutdown(SocketShutdown.Both);

        lock (driver.Gate)
            driver.Add(socket);

        await Eventually.Until(() => inner.SafeHandle.IsClosed, "the dead socket was closed");
        using var sender = new UdpClient(new IPEndPoint(IPAddress.Loopback, 0));
        await Eventually.Until(
            () => sender.Send([1], socket.LocalEndPoint) == 1 && endpoint.Dialer.Traffic.Received > 0, "a new socket received a datagram");
    }

    [Fact]
    public async Task The_driver_runs_a_lookup_that_the_endpoint_asked_for()
    {
        // .NET refuses a name this long before it asks any name server.
        var name = new HostAndPort(new string('a', 300), 1);
        var endpoint = new AdminCall(new StatusRequest(), [name], key: null, _names, SystemServices.NextRandom);
        using var driver = new EndpointDriver(DriverThreads.OfClients, endpoint, _names, _ => { }, _ => { });

        lock (driver.Gate)
            driver.Pump();

        await Eventually.Until(
            () =>
            {
                lock (driver.Gate)
                    return _names.Problem != "" && _names.Find(name, TimeSpan.FromHours(1)) is [];
            },
            "the lookup's failure was stored");
    }

    [Fact]
    public void A_name_is_looked_up_once_at_a_time_and_gives_only_addresses_that_have_a_socket()
    {
        using UdpSocket socket = UdpSocket.Bind(new IPEndPoint(IPAddress.Loopback, 0));
        _names.Sockets.Add(socket);
        var name = new HostAndPort("broker", 1);

        Assert.Null(_names.Find(name, TimeSpan.Zero));
        Assert.Null(_names.Find(name, TimeSpan.Zero));
        Assert.True(_names.PollLookup(out HostAndPort due));
        Assert.False(_names.PollLookup(out _));
        _names.HandleResult(due, [IPAddress.IPv6Loopback, IPAddress.Loopback]);

        Assert.Equal([PeerAddress.From(new IPEndPoint(IPAddress.Loopback, 1))], _names.Find(name, TimeSpan.FromHours(1)));
    }

    [Theory]
    [InlineData(true)]
    [InlineData(false)]
    public async Task An_ICMP_error_that_fails_a_receive_does_not_stop_the_endpoint(bool offload)
    {
        var endpoint = new AdminCall(new StatusRequest(), [], key: null, _names, SystemServices.NextRandom);
        Exception failure = null;
        using var driver = new EndpointDriver(DriverThreads.OfClients, endpoint, _names, _ => { }, error => failure = error);
        UdpSocket socket = UdpSocket.Bind(new IPEndPoint(IPAddress.Loopback, Ports.Reserve()), offload);
        var closed = new IPEndPoint(IPAddress.Loopback, Ports.Reserve());

        // Linux reports to a connected socket what Windows reports to any.
        Socket inner = socket.Field<Socket>();
        inner.Connect(closed);
        inner.Send([1]);
        await Eventually.Until(() => inner.Poll(0, SelectMode.SelectError) || inner.Poll(0, SelectMode.SelectRead), "the error arrived");
        lock (driver.Gate)
            driver.Add(socket);

        using var sender = new UdpClient(closed);
        await Eventually.Until(
            () => sender.Send([1], socket.LocalEndPoint) == 1 && endpoint.Dialer.Traffic.Received > 0, "a datagram was received");
        Assert.Null(failure);
    }
}
