using HarakaMQ.Broker.FrontEnds.Amqp.Codec;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.FrontEnds.Amqp;

/// <summary>What came of a frame.</summary>
/// <param name="Fault">Why its channel or its connection ends.</param>
/// <param name="IsLater">Whether the frame must be handled again.</param>
internal readonly record struct Verdict(Reply? Fault, bool IsLater = false)
{
    public static Verdict Done => default;

    public static Verdict Later => new(null, IsLater: true);

    public static Verdict Malformed { get; } =
        Refuse(ReplyCode.SyntaxError,
            "a frame's fields are cut short, too many, not UTF-8, or hold a table that is malformed or nested too deep.");

    /// <summary>The specification's hard errors. The others end only a channel.</summary>
    public bool EndsConnection => Fault?.Code is ReplyCode.ConnectionForced or >= ReplyCode.FrameError;

    public static Verdict Refuse(ReplyCode code, string why) => new(Reply.Refuse(code, why));

    public static Verdict Unsupported(NotSupportedException what) => Refuse(ReplyCode.NotImplemented, what.Message);

    public static Verdict Unexpected(Method method) => Refuse(
        Enum.IsDefined(method) ? ReplyCode.CommandInvalid : ReplyCode.NotImplemented,
        $"the method {(uint)method >> 16}.{(ushort)method} is unknown, or out of place.");
}
