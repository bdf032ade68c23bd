using System.Buffers;
using HarakaMQ.Protocol;
using MessagePack;

namespace HarakaMQ.Engine.Log.Cuts;

/// <summary>An entry of the member list in the settings.</summary>
internal readonly record struct Listing(string Name, string Address)
{
    public static Listing[] ReadAll(PackBuffer buffer, ref MessagePackReader reader, int max)
    {
        var listings = new Listing[PackBuffer.ReadCount(ref reader, 2 * max) / 2];
        for (int index = 0; index < listings.Length; index++)
            listings[index] = new Listing(buffer.ReadText(ref reader), buffer.ReadText(ref reader));
        return listings;
    }

    public static void WriteAll(ref MessagePackWriter writer, Listing[] listings)
    {
        writer.WriteArrayHeader(2 * listings.Length);
        foreach ((string name, string address) in listings)
        {
            writer.Write(name);
            writer.Write(address);
        }
    }

    public override string ToString() => $"'{Name}' at {Address}";
}

/// <param name="Listing">Its name and advertised address. A member that replaces another may share both with it.</param>
/// <param name="Id">The random id in its data folder. Zero for one that was added and has not been seen yet.</param>
/// <param name="IsVoter">Whether it counts toward a majority.</param>
/// <param name="IsLeaving">Set on a voter that stays only until a replica can take its vote.</param>
internal sealed record Member(Listing Listing, ulong Id, bool IsVoter = false, bool IsLeaving = false)
{
    public string Name => Listing.Name;

    public string Address => Listing.Address;
}

/// <summary>
/// The members of a cluster. Only a committed configuration is ever passed on, so the one with the later cut is the newer.
/// </summary>
/// <param name="ClusterId">Chosen at random by the founder. One that stood alone before takes its own id.</param>
/// <param name="Cut">The cut that made it, or none for the founding one.</param>
/// <param name="Epoch">Counts the changes of voters. Each epoch is a Raft group of its own, of exactly three.</param>
/// <param name="Members">The members.</param>
/// <param name="Former">The members that were removed most recently, which a settings file may still list.</param>
internal sealed record ClusterConfig(ulong ClusterId, CutId Cut, int Epoch, Member[] Members, Listing[] Former)
{
    public const int Voters = 3;
    private const int MaxFormer = 64;
    private const int MemberFields = 5;

    public IEnumerable<Member> Staying => Members.Where(member => !member.IsLeaving);

    public static ClusterConfig FromBytes(byte[] bytes)
    {
        var reader = new MessagePackReader(bytes);
        return ReadOptional(new PackBuffer(), ref reader)!;
    }

    public static ClusterConfig? ReadOptional(PackBuffer buffer, ref MessagePackReader reader)
    {
        if (reader.TryReadNil())
            return null;

        int fields = reader.ReadArrayHeader();
        ulong clusterId = reader.ReadUInt64();
        CutId cut = CutId.Read(ref reader);
        int epoch = reader.ReadInt32();
        var members = new Member[PackBuffer.ReadCount(ref reader, MemberFields * Limits.MaxMembers) / MemberFields];
        for (int index = 0; index < members.Length; index++)
        {
            var listing = new Listing(buffer.ReadText(ref reader), buffer.ReadText(ref reader));
            members[index] = new Member(listing, reader.ReadUInt64(), reader.ReadBoolean(), reader.ReadBoolean());
        }

        var config = new ClusterConfig(clusterId, cut, epoch, members, Listing.ReadAll(buffer, ref reader, MaxFormer));
        PackBuffer.SkipFields(ref reader, fields - 6);
        return config;
    }

    public static void WriteOptional(ref MessagePackWriter writer, ClusterConfig? config)
    {
        if (config is null)
        {
            writer.WriteNil();
            return;
        }

        writer.WriteArrayHeader(6);
        writer.Write(config.ClusterId);
        config.Cut.Write(ref writer);
        writer.Write(config.Epoch);
        writer.WriteArrayHeader(MemberFields * config.Members.Length);
        foreach (Member member in config.Members)
        {
            writer.Write(member.Name);
            writer.Write(member.Address);
            writer.Write(member.Id);
            writer.Write(member.IsVoter);
            writer.Write(member.IsLeaving);
        }

        Listing.WriteAll(ref writer, config.Former);
    }

    public byte[] ToBytes()
    {
        var bytes = new ArrayBufferWriter<byte>();
        var writer = new MessagePackWriter(bytes);
        WriteOptional(ref writer, this);
        writer.Flush();
        return bytes.WrittenSpan.ToArray();
    }

    public Member? Find(ulong id)
    {
        foreach (Member member in Members)
        {
            if (member.Id == id && id != 0)
                return member;
        }

        return null;
    }

    public Member? FindStaying(string name) => Staying.FirstOrDefault(member => member.Name == name);

    /// <summary>Whether this is or was a member.</summary>
    public bool Knows(Listing listing) => Members.Any(member => member.Listing == listing) || Former.Contains(listing);

    public ClusterConfig With(Member added) => this with { Members = [.. Members, added] };

    public ClusterConfig Replace(Member old, Member changed) => this with { Members = [.. Members.Select(it => it == old ? changed : it)] };

    public ClusterConfig Without(Member removed) => this with
    {
        Members = [.. Members.Where(member => member != removed)],
        Former = [.. Former.Where(listing => listing != removed.Listing).Append(removed.Listing).TakeLast(MaxFormer)],
    };

    /// <summary>Removes a replica, or marks a voter as leaving until a replica can take its vote.</summary>
    public ClusterConfig Dismiss(Member member) => member.IsVoter ? Replace(member, member with { IsLeaving = true }) : Without(member);
}
