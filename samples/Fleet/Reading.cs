using System.Text.Json;
using System.Text.Json.Serialization;

namespace Fleet;

/// <summary>It has no id, no sender and no time: the message has those.</summary>
internal sealed record Reading(double Kilometres, double Litres)
{
    public const string Filter = "trucks.*.reading";
}

[JsonSourceGenerationOptions(JsonSerializerDefaults.Web)]
[JsonSerializable(typeof(Reading))]
internal sealed partial class FleetJson : JsonSerializerContext;
