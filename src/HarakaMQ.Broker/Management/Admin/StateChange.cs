using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Protocol.Sessions;

namespace HarakaMQ.Broker.Management.Admin;

/// <summary>The record that an operator's request takes, and how to word what came of it.</summary>
/// <param name="Kind">The record's kind. Null if the request is answered without one.</param>
/// <param name="Describe">Is given <see cref="OperatorRequest.Messages"/>.</param>
internal sealed record Plan(RecordKind? Kind, Func<long?, AdminReply> Describe)
{
    public string Client { get; init; } = "";

    public long Queue { get; init; }

    public ulong KeyId { get; init; }

    public QueueLimits? Limits { get; init; }

    public User? User { get; init; }

    public static implicit operator Plan(AdminReply reply) => new(null, _ => reply);

    public static Plan Refuse(string why) => AdminReply.Refuse($"Nothing changed: {why}");
}

/// <summary>Plans a change against the current state, logs it, and replies once it has been applied.</summary>
internal sealed class StateChange(BrokerView view, OperatorRequests operators, Func<Plan> makePlan, Action applied) : IAdminOperation
{
    private (Plan Plan, OperatorRequest Request)? _logged;
    private Instant? _askedAt;

    public bool IsUnderWay => _logged is not null;

    public AdminReply? Poll(Instant now)
    {
        if (_logged is var (logged, request))
            return request.IsApplied ? logged.Describe(request.Messages) : null;
        if (view.Engine.QuorumState == QuorumState.Minority)
            return AdminReply.Refuse("Nothing changed: this broker is cut off from the majority. Ask another member.");
        if (!view.Engine.IsCurrent || !operators.HasRoom)
            return null;

        Plan plan = makePlan();
        if (plan.Kind is not { } kind)
            return plan.Describe(null);
        if (!view.State.Version.Knows(kind) && operators.IsRaiseDue(now - (_askedAt ??= now)))
            return null;
        if (!view.State.Version.Knows(kind))
            return AdminReply.Refuse("Nothing changed: this takes format version 2, which comes once every member is up and upgraded.");

        var record = new LogRecord
        {
            Kind = kind,
            Client = plan.Client,
            Queue = plan.Queue,
            KeyId = plan.KeyId,
            Bundle = plan.Limits?.ToBytes() ?? plan.User?.ToBytes(),
        };
        _logged = (plan, operators.Log(now, record, applied));
        return null;
    }
}
