using HarakaMQ.Broker.FrontEnds.Mqtt.Codec;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.FrontEnds.Mqtt;

/// <summary>What came of a packet. With a <paramref name="Code"/> of failure the connection ends.</summary>
/// <param name="Code">What the client is told.</param>
/// <param name="Cause">What the operator is told. Null where there is nothing to mend.</param>
/// <param name="IsLater">Whether nothing was done, and the packet must be handled again.</param>
internal readonly record struct Outcome(ReasonCode Code, string? Cause = null, bool IsLater = false)
{
    public static Outcome Done => default;

    public static Outcome Later => new(ReasonCode.Success, IsLater: true);

    public bool IsFailure => Code >= ReasonCode.UnspecifiedError;

    public static Outcome OfBad(PacketType type, ReasonCode code) => new(
        code, $"its {type.ToString().ToUpperInvariant()} packet {code switch
        {
            ReasonCode.MalformedPacket => "is malformed",
            ReasonCode.UnsupportedProtocolVersion => "is of no version of MQTT from 3.1 to 5",
            ReasonCode.QuotaExceeded => $"has more than {SubscribePacket.MaxFilters} filters",
            _ => "breaks the protocol",
        }}");

    public static Outcome Of(Reply refusal) => new(
        refusal.Code switch
        {
            ReplyCode.AccessRefused => ReasonCode.NotAuthorized,
            ReplyCode.ResourceError => ReasonCode.QuotaExceeded,
            _ => ReasonCode.UnspecifiedError,
        },
        refusal.Text.TrimEnd('.'));
}
