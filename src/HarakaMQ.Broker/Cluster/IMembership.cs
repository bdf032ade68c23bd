using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Sessions;

namespace HarakaMQ.Broker.Cluster;

/// <summary>Who the members are, as clients and operators see and change that.</summary>
internal interface IMembership
{
    /// <summary>What to tell clients, as the same instance until it changes. Null until this broker has been admitted.</summary>
    MemberList? Members { get; }

    /// <summary>The last cut after which another member's state had the same hash as this one's.</summary>
    long? VerifiedCut { get; }

    /// <summary>Asks for a change of members. Call again until it gives the reply.</summary>
    AdminReply? Change(Instant now, MemberChange change, ref bool isUnderWay);

    IReadOnlyList<MemberStatus> Describe(Instant now);

    /// <summary>Notes how many long-lived clients are here, and gives an address for each that would be better off elsewhere.</summary>
    IEnumerable<string> Spread(Instant now, int clients);
}
