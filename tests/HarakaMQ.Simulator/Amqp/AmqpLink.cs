using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Simulator.Amqp;

internal sealed class AmqpLink(BrokerMachine broker) : TcpConnection<Frame>(broker, from: null, () => broker.Core.Amqp)
{
    public void Send(params IEnumerable<Frame> frames) => Send([.. frames.SelectMany(frame => frame.ToBytes())]);

    /// <summary>Sends the whole handshake and opens channel 1, without waiting for any answer.</summary>
    public AmqpLink Open((string Name, string Password)? user = null, ushort heartbeat = 0)
    {
        Send([.. "AMQP\0\0\t\u0001"u8]);
        Send(Frame.Handshake(user ?? ("guest", "guest"), heartbeat));
        return this;
    }

    protected override Frame? Take(List<byte> bytes) => Frame.Take(bytes);
}
