using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Sessions;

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
}
