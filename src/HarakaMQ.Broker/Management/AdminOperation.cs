using HarakaMQ.Broker.Cluster;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.Broker.Management;

/// <summary>Carries out one request of an operator whose rights were checked, and writes the reply.</summary>
/// <param name="request">What is asked.</param>
/// <param name="view">The broker.</param>
/// <param name="membership">For a change of members.</param>
/// <param name="operators">For a change of the state.</param>
/// <param name="applied">Is called when a change of the state has been applied, so that there is a reply.</param>
internal sealed class AdminOperation(
    AdminRequest request, BrokerView view, IMembership membership, OperatorRequests operators, Action applied)
{
    private const int MaxNamesakesShown = 4;

    private static readonly AdminReply Isolated =
        AdminReply.Refuse("Nothing changed: this broker is cut off from the majority. Ask another member.");

    private OperatorRequest? _logged;
    private IQueueView? _queue;
    private StatusReport? _status;
    private bool _isChangingMembers;

    /// <summary>Whether it may take effect whatever happens now.</summary>
    public bool IsUnderWay => _logged is not null || _isChangingMembers;

    /// <summary>Whether it waits for nothing but another turn.</summary>
    public bool HasWorkLeft => _status is not null;

    /// <summary>Call again until it gives the reply.</summary>
    public AdminReply? Poll(Instant now) => request switch
    {
        MemberChange change => membership.Change(now, change, ref _isChangingMembers),
        Revocation or QueueChange when _logged is { IsApplied: false } => null,
        Revocation revocation => _logged is null ? Begin(now, revocation) : Describe(revocation),
        QueueChange change => _logged is null ? Begin(now, change) : Describe(change, _queue!, _logged.Discarded),
        _ => (_status ??= new StatusReport(view, now)).Poll(now) is { } json ? new AdminReply(json) : null,
    };

    private static AdminReply Describe(QueueChange change, IQueueView queue, long? discarded)
    {
        string name = Names.Show(change.Name);
        if (discarded is null)
        {
            return AdminReply.Refuse(
                $"Nothing changed: '{name}' was deleted meanwhile, or the cluster took over a minute to agree. Try again.");
        }

        return new AdminReply(change.IsDelete
            ? $"Deleted '{name}' and its {discarded} message(s)."
                + (queue.Filter is null ? "" : " If its client comes back or is still there, it is warned and subscribes anew.")
            : $"Purged {discarded} message(s) from '{name}'."
                + (queue.Unacked == 0 ? "" : $" {queue.Unacked} that consumers hold are left."));
    }

    private AdminReply? Begin(Instant now, Revocation revocation)
    {
        if (view.Options.Keyring is null)
            return AdminReply.Refuse("Nothing changed: this broker has no secret, and so takes no keys.");
        if (view.Engine.QuorumState == QuorumState.Minority)
            return Isolated;
        if (AccessKey.CheckName(revocation.Key) is { } problem)
            return AdminReply.Refuse($"Nothing changed: {problem}.");

        if (operators.HasRoom)
            _logged = operators.Revoke(now, revocation.Key, revocation.IsUndo, applied);
        return null;
    }

    private AdminReply Describe(Revocation revocation)
    {
        string key = revocation.Key;
        if (revocation.IsUndo)
            return new AdminReply($"Keys of the name '{key}' work again.");
        if (!view.State.Revoked.Contains(key))
            return AdminReply.Refuse($"Not revoked: {Limits.MaxRevokedKeys} names are revoked already. Change the secret, and undo those.");

        string remark = view.State.Clients.Any(client => client.Key == key) ? "" : " No client has used it lately: check the spelling.";
        return new AdminReply($"Revoked every key of the name '{key}'.{remark}");
    }

    private AdminReply? Begin(Instant now, QueueChange change)
    {
        if (view.Engine.QuorumState == QuorumState.Minority)
            return Isolated;
        if (!view.Engine.IsCurrent || !operators.HasRoom)
            return null;

        string name = Names.Show(change.Name);
        IQueueView[] named = [.. view.State.Queues.Where(queue => queue.Name == change.Name && (change.Id == 0 || queue.Id == change.Id))];
        if (named.Length == 0)
            return AdminReply.Refuse($"Nothing changed: there is no queue '{name}'. 'haraka queue list' shows the names.");
        if (named.Length > 1)
        {
            IEnumerable<string> choices = named.Take(MaxNamesakesShown).Select(
                queue => $"{queue.Id} for {(queue.Filter is null ? "the queue" : $"the subscription to '{Names.Show(queue.Filter)}'")}");
            return AdminReply.Refuse(
                $"Nothing changed: {named.Length} queues are named '{name}'. Add --queue-id with {string.Join(", or ", choices)}.");
        }

        _queue = named[0];
        _logged = operators.PurgeOrDelete(now, _queue.Id, change.IsDelete, applied);
        return null;
    }
}
