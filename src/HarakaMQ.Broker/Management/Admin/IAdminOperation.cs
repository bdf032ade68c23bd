using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Management.Admin;

/// <summary>Carries out one request of an operator whose rights were checked, and writes the reply.</summary>
internal interface IAdminOperation
{
    /// <summary>Whether it may take effect whatever happens now.</summary>
    bool IsUnderWay => false;

    /// <summary>Whether it waits for nothing but another turn.</summary>
    bool HasWorkLeft => false;

    /// <summary>Call again until it gives the reply.</summary>
    AdminReply? Poll(Instant now);

    /// <summary>Writes what goes before the reply.</summary>
    void Send(Instant now, Session session)
    {
    }

    /// <summary>Is called once nobody will poll it again.</summary>
    void End()
    {
    }
}
