using HarakaMQ.Broker.Management;
using HarakaMQ.Broker.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Security;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Links;

/// <summary>A session on which an operator asks one thing.</summary>
internal sealed class AdminLink(Switchboard board, Session session, AdminRequest request) : ISessionHandler
{
    // A caller that waits keeps asking. Once it has given up, its request must not take effect much later.
    private static readonly TimeSpan GivenUpAfter = TimeSpan.FromSeconds(7);

    private bool _isUnderWay;
    private bool _isDone;
    private long _appended;
    private QueueErrand? _errand;

    public void Receive(Instant now)
    {
    }

    public void Send(Instant now)
    {
        if (_isDone || now - session.LastHeard > GivenUpAfter)
            return;

        AdminReply? reply = (_isUnderWay ? null : CheckCaller()) ?? request switch
        {
            MemberChange change => board.Cluster.Change(now, change, ref _isUnderWay),
            Revocation revocation => Revoke(now, revocation),
            QueueChange change => (_errand ??= new QueueErrand(board, session, change)).Pursue(now, ref _isUnderWay),
            _ => new AdminReply(StatusReport.ToJson(board, now)),
        };
        if (reply is null)
        {
            board.WakeAtNextSweep(session);
            return;
        }

        session.Sender(Lane.Urgent).Write(reply.Write(new PackBuffer()));
        _isDone = true;
    }

    public void HandleClosed() => _errand?.Abandon();

    private AdminReply? CheckCaller() => session.Caller is not { Name: { } key } caller ? null
        : board.Journal.State.Revoked.Contains(key) ? AdminReply.Refuse($"The access key '{key}' has been revoked.")
        : !Rights.Read(caller.Rights).IsAdmin
        ? AdminReply.Refuse($"The access key '{key}' lacks the admin right. Use one issued with --admin.")
        : null;

    private string RemarkOn(string key) =>
        board.Journal.State.Clients.Values.Any(client => client.Key == key) ? "" : " No client has used it lately: check the spelling.";

    private AdminReply? Revoke(Instant now, Revocation revocation)
    {
        (Journal journal, string key) = (board.Journal, revocation.Key);
        if (_isUnderWay)
        {
            return _appended >= journal.Applied ? null
                : revocation.IsUndo ? new AdminReply($"Keys of the name '{key}' work again.")
                : journal.State.Revoked.Contains(key) ? new AdminReply($"Revoked every key of the name '{key}'.{RemarkOn(key)}")
                : AdminReply.Refuse($"Not revoked: {BrokerState.MaxRevoked} names are revoked already. Change the secret, and undo those.");
        }

        string? problem = board.Options.Keyring is null ? "this broker has no secret, and so takes no keys"
            : board.Cluster.QuorumState == QuorumState.Minority ? "this broker is cut off from the majority. Ask another member"
            : AccessKey.CheckName(key);
        if (problem is not null)
            return AdminReply.Refuse($"Nothing changed: {problem}.");

        _appended = journal.Append(now, new LogRecord { Kind = revocation.IsUndo ? RecordKind.Unrevoke : RecordKind.Revoke, Client = key });
        _isUnderWay = true;
        return null;
    }
}
