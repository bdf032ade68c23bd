using HarakaMQ.Fuzz.Harness;
using HarakaMQ.Fuzz.Targets;

namespace HarakaMQ.Fuzz;

/// <summary>Every fuzz target.</summary>
internal static class Catalog
{
    public static readonly Target[] All =
    [
        .. Datagrams.Targets, .. Commands.Targets, .. SessionMessages.Targets, .. Endpoints.Targets, .. PeerMessages.Targets,
        .. Logs.Targets, .. Checkpoints.Targets, .. SmallFiles.Targets, .. Keys.Targets, .. TypedText.Targets, .. DnsMessages.Targets,
        .. LyingSites.Targets,
        .. DishonestClients.Targets,
        .. MqttPackets.Targets,
        .. AmqpFrames.Targets,
    ];

    public static Target Named(string name) => All.Single(target => target.Name == name);
}
