using HarakaMQ.Primitives;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Simulator.Mqtt;

internal sealed class Connection(BrokerMachine broker, PeerAddress? from = null)
    : TcpConnection<Packet>(broker, from, () => broker.Core.Mqtt)
{
    public void Send(params IEnumerable<Packet> packets) => Send([.. packets.SelectMany(packet => packet.ToBytes())]);

    protected override Packet? Take(List<byte> bytes) => Packet.Take(bytes);
}
