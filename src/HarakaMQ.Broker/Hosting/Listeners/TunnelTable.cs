using System.Collections.Concurrent;
using System.Net.WebSockets;
using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Packets;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Broker.Hosting.Listeners;

/// <summary>The tunnels of native clients, by the address that their datagrams are taken to come from.</summary>
internal sealed class TunnelTable
{
    private readonly ConcurrentDictionary<PeerAddress, (Tunnel Tunnel, Caller Caller)> _open = new();

    public async Task RunAsync(Caller caller, WebSocket socket)
    {
        var tunnel = new Tunnel(caller.Broker.Driver, caller.Peer.Tunneled);
        if (!_open.TryAdd(caller.Peer.Tunneled, (tunnel, caller)))
            return;

        try
        {
            caller.Broker.Driver.Tunnels = Send;
            using CancellationTokenRegistration ending = caller.Broker.Ended.Register(tunnel.Close);
            if (!await tunnel.RunAsync(socket).ConfigureAwait(false))
                caller.Note("it sent what is no datagram. MQTT is at /mqtt");
        }
        finally
        {
            _open.TryRemove(caller.Peer.Tunneled, out _);
        }
    }

    private void Send(ReadOnlySpan<byte> datagram, PeerAddress to)
    {
        if (!_open.TryGetValue(to, out (Tunnel Tunnel, Caller Caller) open))
            return;

        // These two go only to a caller whose key, if one is needed, was taken.
        if (PacketHeader.TryPeek(datagram, out PacketHeader header) && header.Kind is PacketKind.HandshakeResponse or PacketKind.Data)
            open.Caller.Greet();
        open.Tunnel.Send(datagram);
    }
}
