using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Links;

/// <summary>Reads the first words of a session, and hands it to whoever serves that kind of caller.</summary>
internal sealed class Reception(Switchboard board, Session session) : ISessionHandler
{
    public const int MaxGreetingBytes = 1024;

    public void Receive(Instant now)
    {
    }

    public void Send(Instant now)
    {
        LaneReceiver lane = session.Receiver(Lane.Urgent);
        if (!lane.TryPeek(out ReadOnlySpan<byte> bytes))
            return;

        SessionMessage? greeting = bytes.Length > MaxGreetingBytes ? null : SessionMessage.Read(board.Buffer, bytes);
        if (greeting is AdminRequest or BrokerGreeting && !session.RequireConfirmation())
            return;

        lane.Consume();
        if (greeting is HealthProbe)
        {
            session.SetStatus(new SessionStatus(StatusCode.None, board.Cluster.QuorumState).Write(board.Buffer));
            return;
        }

        ISessionHandler? handler = greeting switch
        {
            Hello hello when hello.Run != 0 && Names.CheckClientId(hello.ClientId) is null => new ClientLink(board, session, hello, now),
            AdminRequest request => new AdminLink(board, session, request),
            BrokerGreeting when session.Caller?.Name is null => board.Cluster.Accept(session, board.Listener),
            _ => null,
        };
        if (handler is null)
        {
            board.CloseAsMalformed(session);
            return;
        }

        board.Listener.HandOver(session, handler);
        handler.Send(now);
    }

    public void HandleClosed()
    {
    }
}
