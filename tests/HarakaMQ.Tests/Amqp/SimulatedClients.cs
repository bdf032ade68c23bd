using HarakaMQ.Broker.FrontEnds.Amqp.Codec;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Amqp;

namespace HarakaMQ.Tests.Amqp;

/// <summary>AMQP connections that do only what a test says.</summary>
internal static class SimulatedClients
{
    /// <summary>Opens a connection, and waits until these frames are answered or refused.</summary>
    public static AmqpLink Open(this World world, IEnumerable<Frame> frames = null, (string, string)? user = null, ushort heartbeat = 0) =>
        world.Exchange(new AmqpLink(world.Broker).Open(user, heartbeat), frames ?? []);

    public static AmqpLink Exchange(this World world, AmqpLink link, params IEnumerable<Frame> frames)
    {
        int before = link.All(Method.ChannelFlowOk).Length;
        link.Send([.. frames, Frame.Of(Method.ChannelFlow, (byte)1)]);
        world.RunUntil(() => link.All(Method.ChannelFlowOk).Length > before || link.FindClose() is not null, "the frames were answered");
        return link;
    }

    public static Frame[] All(this AmqpLink link, Method method) => [.. link.Received.Where(frame => frame.Method == method)];

    public static Frame FindClose(this AmqpLink link) =>
        link.Received.Find(it => it.Method is Method.ConnectionClose or Method.ChannelClose);

    public static int CodeOfEnd(this World world, AmqpLink link)
    {
        world.RunUntil(() => !link.IsOpen, "the broker hung up");
        return Assert.Single(link.All(Method.ConnectionClose)).Code;
    }
}
