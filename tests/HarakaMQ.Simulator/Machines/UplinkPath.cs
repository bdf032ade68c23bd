using HarakaMQ.Broker.Uplink;
using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Packets;

namespace HarakaMQ.Simulator.Machines;

/// <summary>The way from one of a site's brokers to its hub's network.</summary>
internal sealed class UplinkPath(BrokerMachine site, Network hub) : IUplinkCarrier
{
    private readonly byte[] _datagram = new byte[PacketHeader.MaxJumboBytes];

    public Link Link { get; } = new();

    /// <summary>As the hub sees it.</summary>
    public PeerAddress Address { get; set; } = hub.NextAddress();

    public INameService Names => hub;

    public string Details => "";

    public void Transmit()
    {
        while (site.Core.Uplink!.Dialer.PollTransmit(site.Now, _datagram, out PeerAddress to, out int written))
        {
            (PeerAddress from, BrokerMachine? member) = (Address, hub.BrokerAt(to));
            Link.Carry(Link.Up, hub.Clock, hub.Random, _datagram[..written], arrived => member?.Receive(from, arrived));
        }
    }

    public void CarryDown(BrokerMachine from, byte[] datagram) => Link.Carry(
        Link.Down, hub.Clock, hub.Random, datagram,
        arrived => site.Run(() => site.Core.Uplink!.Dialer.HandleDatagram(site.Now, from.Address, arrived)));
}
