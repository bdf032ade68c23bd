using HarakaMQ.Fuzz.Harness;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Protocol.Sessions;

namespace HarakaMQ.Fuzz.Targets;

/// <summary>What a client or an operator and a broker say to each other outside the durable streams.</summary>
internal static class SessionMessages
{
    public static Target[] Targets =>
    [
        new("session-message", input => Target.RoundTrips(input, Rewrite), Messages),
        new("session-header", ReadHeader, () => [Delivery(), Tentative(), Note()]),
    ];

    public static IEnumerable<byte[]> Messages() => new SessionMessage[]
    {
        new Hello("device", 7, 6, 1, 60, false, 0, 0),
        new ResultMessage(new CommandResult(StreamKind.Control, 7, 2, 1, Reply.UnknownCommand)), new HealthProbe(),
        new MemberList(1, ["a:1", "[::1]:2"]), new MoveHint("a:1"), new Watch(1, "a.#"), new WatchRefusal(1, "no"), new BrokerGreeting(),
        new StatusRequest(), new MemberChange("d", "d:1"), new Revocation("key", false), new AdminReply("{}"),
        new QueueChange("client:filter", 7, true), new Revocation("key", false, true), new AdminCommand(AdminVerb.Peek, "queue", 7),
        new ResultsKept(), new UnreadList([("a.#", 3)]), new Handover(), new AtMostOnceResult(1, Reply.NoRoute),
        new AdminCommand(AdminVerb.KeepHistory, "a.#") { Limits = new QueueLimits(4096, KeepMs: 1000) },
    }.Select(message => message.Write(new PackBuffer()).ToArray());

    public static byte[] Delivery() =>
        [.. new DeliveryHeader(1, 1, 0, 1, History: Commands.History()).Write(new PackBuffer()), .. Published()];

    public static byte[] Tentative() => [.. new TentativeHeader(1, 7, 1, 0).Write(new PackBuffer()), .. Published()];

    public static byte[] Note() => [.. new SessionStatus(StatusCode.Welcome, ControlRun: 7, ControlConfirmed: 1).Write(new PackBuffer())];

    private static byte[] Published() => Commands.Bundle(Commands.Heads().Where(head => Command.KindOf(head) == CommandKind.Publish));

    private static byte[]? Rewrite(byte[] bytes) =>
        SessionMessage.Read(new PackBuffer(), bytes) is { } message ? [.. message.Write(new PackBuffer())] : null;

    private static bool ReadHeader(byte[] input)
    {
        var buffer = new PackBuffer();
        return DeliveryHeader.TryRead(buffer, input, out _, out var origins, out _) | (new OriginReader().Read(origins).Length > 0)
            | TentativeHeader.TryRead(buffer, input, out _, out _, out _) | AtMostOncePublish.TryRead(input, out _, out _, out _)
            | SessionStatus.Read(buffer, input) != default;
    }
}
