using System.Text;
using HarakaMQ.Primitives;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Simulator.Mqtt;

namespace HarakaMQ.Tests.Mqtt;

/// <summary>Connections of MQTT 5 that do only what a test says.</summary>
internal static class SimulatedClients
{
    public static Connection Connect(this World world, Packet connect, BrokerMachine broker = null, PeerAddress? from = null)
    {
        var connection = new Connection(broker ?? world.Broker, from);
        connection.Send(connect);
        world.RunUntil(() => connection.Received.Count > 0, "the CONNECT was answered");
        return connection;
    }

    public static Connection Subscribe(this World world, Packet connect, string filter, int qos = 1)
    {
        Connection connection = world.Connect(connect);
        connection.Send(Packet.SubscribeOf(filter, qos));
        world.RunUntil(() => connection.Received.Count > 1, "the SUBSCRIBE was answered");
        return connection;
    }

    public static int ReasonOfEnd(this World world, Connection connection)
    {
        world.RunUntil(() => !connection.IsOpen, "the broker hung up");
        Assert.Equal(Packet.Disconnect, connection.Received[^1].Type);
        return connection.Received[^1].Body[0];
    }

    public static string[] Texts(this Connection connection) =>
        [.. connection.Received.Where(packet => packet.Type == Packet.Publish).Select(it => Encoding.UTF8.GetString(it.PayloadIn(5)))];
}
