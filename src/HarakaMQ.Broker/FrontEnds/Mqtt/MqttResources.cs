using HarakaMQ.Broker.FrontEnds.Streams;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.FrontEnds.Mqtt;

internal sealed class MqttResources(EngineView view) : StreamResources(view)
{
    public PropertyMapping Properties { get; } = new();

    public List<MqttFilter> Matches { get; } = [];
}
