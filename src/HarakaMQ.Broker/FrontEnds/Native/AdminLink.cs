using HarakaMQ.Broker.Management.Admin;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.FrontEnds.Native;

/// <summary>A session on which an operator asks one thing.</summary>
internal sealed class AdminLink : ISessionHandler
{
    // A caller that waits keeps asking. Once it has given up, its request must not take effect much later.
    private static readonly TimeSpan GivenUpAfter = TimeSpan.FromSeconds(7);

    private readonly Session _session;
    private readonly SessionResources _shared;
    private readonly EngineView _engine;
    private readonly bool _isCommand;
    private readonly HashSet<AdminLink> _waiting;
    private IAdminOperation? _operation;

    /// <summary>While it has no reply, the handler adds itself to <paramref name="waiting"/>, to be woken at the next sweep.</summary>
    public AdminLink(
        Session session, AdminRequest request, SessionResources shared, EngineView engine, HashSet<AdminLink> waiting,
        Func<Action, IAdminOperation> begin)
    {
        _session = session;
        _shared = shared;
        _engine = engine;
        _isCommand = request is AdminCommand;
        _waiting = waiting;
        _operation = begin(Wake);
    }

    public void Wake() => _shared.Listener.Wake(_session);

    public void Receive(Instant now)
    {
        if (_operation is null || now - _session.LastHeard > GivenUpAfter)
            return;

        AdminReply? refusal = _operation.IsUnderWay ? null : CheckCaller();
        if ((refusal ?? _operation.Poll(now)) is not { } reply)
        {
            _waiting.Add(this);
            return;
        }

        _session.Sender(Lane.Urgent).Write((reply with { AnswersCommand = _isCommand }).Write(new PackBuffer()));
        _operation.End();
        _operation = null;
    }

    public void Send(Instant now)
    {
        _operation?.Send(now, _session);

        // Woken from here and not while receiving, it goes on in the next turn.
        if (_operation is { HasWorkLeft: true } && now - _session.LastHeard <= GivenUpAfter)
            Wake();
    }

    public void HandleClosed()
    {
        _operation?.End();
        _waiting.Remove(this);
    }

    private AdminReply? CheckCaller()
    {
        if (_session.Caller is not { } caller || AdminAccess.Check(_engine.State, caller) is not { } refusal)
            return null;

        _engine.Incidents.Note(IncidentKind.KeyRejected, _session.Peer.ToString(), refusal.TrimEnd('.'));
        return AdminReply.Refuse(refusal);
    }
}
