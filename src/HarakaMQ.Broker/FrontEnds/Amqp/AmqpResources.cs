using HarakaMQ.Broker.FrontEnds.Amqp.Codec;
using HarakaMQ.Broker.FrontEnds.Streams;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;

namespace HarakaMQ.Broker.FrontEnds.Amqp;

internal sealed class AmqpResources(EngineView view, RandomSource random) : StreamResources(view)
{
    public RandomSource Random => random;

    public FrameWriter Frames { get; } = new();

    public PropertyReader PropertyReader { get; } = new();

    public PropertyWriter PropertyWriter { get; } = new();

    /// <summary>How many delivery tags all connections hold.</summary>
    public int Unsettled { get; set; }
}
