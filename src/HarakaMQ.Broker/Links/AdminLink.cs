using HarakaMQ.Broker.Management;
using HarakaMQ.Protocol;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Links;

/// <summary>A session on which an operator asks one thing.</summary>
internal sealed class AdminLink(Switchboard board, Session session, AdminRequest request) : ISessionHandler
{
    // A caller that waits keeps asking. Once it has given up, its request must not take effect much later.
    private static readonly TimeSpan GivenUpAfter = TimeSpan.FromSeconds(7);

    private bool _isUnderWay;
    private bool _isDone;

    public void Serve(Instant now)
    {
        if (_isDone || now - session.LastHeard > GivenUpAfter)
            return;

        AdminReply? reply = request is MemberChange change
            ? board.Cluster.Change(now, change, ref _isUnderWay)
            : new AdminReply(StatusReport.ToJson(board, now));
        if (reply is null)
        {
            board.WakeAtNextSweep(session);
            return;
        }

        session.Sender(Lane.Urgent).Write(reply.Write(new PackBuffer()));
        _isDone = true;
    }

    public void HandleClosed()
    {
    }
}
