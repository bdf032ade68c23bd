using HarakaMQ.Primitives;

namespace HarakaMQ.Simulator.Machines;

/// <summary>A device's WebSocket to one broker. It keeps the order of datagrams, and loses them only when it breaks.</summary>
internal sealed class Tunnel(Device device, BrokerMachine broker)
{
    public TimeSpan Delay { get; init; } = TimeSpan.FromMilliseconds(1);

    /// <summary>Where the broker sees the connection come from.</summary>
    public PeerAddress Address { get; private set; } = device.Network.NextAddress().Tunneled;

    public long Datagrams { get; private set; }

    public int LargestCarried { get; private set; }

    /// <summary>The device finds out, and its next datagram opens another.</summary>
    public void Break()
    {
        Address = Address with { Port = device.Network.NextAddress().Port };
        device.RunAfter(Delay, () => device.Core.HandleNetworkChange(device.Now));
    }

    public void CarryUp(byte[] datagram) => Carry(datagram, () => broker.Receive(Address, datagram));

    public void CarryDown(BrokerMachine from, byte[] datagram)
    {
        if (from == broker)
            Carry(datagram, () => device.Receive(PeerAddress.Tunnel, datagram));
    }

    private void Carry(byte[] datagram, Action arrive)
    {
        PeerAddress connection = Address;
        (Datagrams, LargestCarried) = (Datagrams + 1, Math.Max(LargestCarried, datagram.Length));
        device.Network.Clock.After(Delay, () =>
        {
            if (connection == Address && !device.OutOfReach.Contains(broker))
                arrive();
        });
    }
}
