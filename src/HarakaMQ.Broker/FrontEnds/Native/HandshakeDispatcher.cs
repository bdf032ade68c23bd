using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.FrontEnds.Native;

/// <summary>Reads a session's first message, and hands the session to the handler for that kind of caller.</summary>
/// <param name="session">A new session.</param>
/// <param name="shared">The listener and its buffers.</param>
/// <param name="engine">For answering a health probe.</param>
/// <param name="accept">Makes the handler for a greeting, or gives null if no honest caller begins with it.</param>
internal sealed class HandshakeDispatcher(
    Session session, SessionResources shared, EngineView engine, Func<Session, SessionMessage, Instant, ISessionHandler?> accept)
    : ISessionHandler
{
    public const int MaxGreetingBytes = 1024;

    public void Receive(Instant now)
    {
        LaneReceiver lane = session.Receiver(Lane.Urgent);
        if (!lane.TryPeek(out ReadOnlySpan<byte> bytes))
            return;

        SessionMessage? greeting = bytes.Length > MaxGreetingBytes ? null : SessionMessage.Read(shared.Buffer, bytes);
        if (greeting is AdminRequest or BrokerGreeting or LinkHello && !session.RequireConfirmation())
            return;

        lane.Consume();
        if (greeting is HealthProbe)
        {
            session.SetStatus(new SessionStatus(StatusCode.None, engine.QuorumState).Write(shared.Buffer));
        }
        else if (greeting is not null && accept(session, greeting, now) is { } handler)
        {
            shared.Listener.HandOver(session, handler);
            handler.Receive(now);
        }
        else
        {
            shared.CloseAsMalformed(session);
        }
    }

    public void Send(Instant now)
    {
    }

    public void HandleClosed()
    {
    }
}
