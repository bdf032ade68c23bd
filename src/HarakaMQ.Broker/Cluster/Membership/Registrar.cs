using System.Text;
using HarakaMQ.Broker.Cluster.PingPong;
using HarakaMQ.Protocol;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport;

namespace HarakaMQ.Broker.Cluster.Membership;

/// <summary>Keeps the newest roster that this broker has heard of, and founds the cluster if nobody has one.</summary>
internal sealed class Registrar
{
    private readonly MemberFile _file;
    private readonly RandomSource _random;

    public Registrar(MemberFile file, BrokerOptions options, RandomSource random)
    {
        (_file, _random) = (file, random);
        Card = new Card(options.Name, file.Id, Instance: random(), options.Cluster!.Members, Roster: null, file.MayFound);
        Consider(file.Roster);
    }

    /// <summary>How this broker introduces itself. A new instance whenever the roster changes.</summary>
    public Card Card { get; private set; }

    /// <summary>Null until this broker has been admitted. It may be newer than any cut that has been applied here.</summary>
    public Roster? Roster => Card.Roster;

    /// <summary>Null before this broker is admitted, and after it is removed.</summary>
    public Member? Self => Roster?.Find(Card.Id);

    public MemberList? Addresses { get; private set; }

    public void Consider(Roster? offered)
    {
        if (offered is null || (Roster is null ? offered.Find(Card.Id) is null : !IsNewer(offered, Roster)))
            return;

        if (offered != _file.Roster && offered.Find(Card.Id) is not null)
            _file.Save(offered);
        Card = Card with { Roster = offered };
        string[] addresses = [.. offered.Staying.Select(member => member.Address)];
        Addresses = new MemberList(Crc32C.Of(Encoding.UTF8.GetBytes(string.Join(',', addresses))) | 1, addresses);
    }

    /// <summary>
    /// The first by name founds the cluster, once every listed broker answers and has none. A majority would not do: a wiped broker
    /// and one that never ran could found a second cluster while the holder of the data is down.
    /// </summary>
    public void FoundIfDue(Peers peers)
    {
        if (Roster is not null || Card.Listed.Any(listed => string.CompareOrdinal(listed.Name, Card.Name) < 0))
            return;

        List<Member> members = [];
        foreach (Listing listed in Card.Listed)
        {
            Card? card = listed.Name == Card.Name ? Card : peers.At(listed.Address) is { IsUp: true } peer ? peer.Card : null;
            if (card is not { Roster: null, MayFound: true } || card.Name != listed.Name || !card.AgreesWith(Card))
                return;
            members.Add(new Member(listed, card.Id, IsVoter: members.Count < Roster.Voters));
        }

        if (members.DistinctBy(member => member.Id).Count() == members.Count)
            Consider(new Roster(_random(), Cut: default, Epoch: 0, [.. members], Former: []));
    }

    private static bool IsNewer(Roster offered, Roster known) =>
        offered.ClusterId == known.ClusterId && offered.Cut.Index > known.Cut.Index;
}
