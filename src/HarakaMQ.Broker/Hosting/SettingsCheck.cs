using HarakaMQ.Broker.Cluster.Membership;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Protocol;
using HarakaMQ.Storage.Folders;

namespace HarakaMQ.Broker.Hosting;

/// <summary>Turns settings into options, or says which one is wrong.</summary>
internal static class SettingsCheck
{
    private const long MinDiskBytes = 64 * 1024;

    /// <exception cref="BrokerSettingsException">A setting has a bad value.</exception>
    public static BrokerOptions ToOptions(BrokerSettings settings)
    {
        Require(Names.CheckClientId(settings.Name) is null, $"Name must be 1 to {Limits.MaxNameBytes} bytes of printable text");
        Require(!string.IsNullOrWhiteSpace(settings.DataDirectory) && !settings.DataDirectory.Contains('\0'),
            "DataDirectory must name a folder");
        Require(settings.MaxDiskBytes >= MinDiskBytes, $"MaxDiskBytes is {settings.MaxDiskBytes} and must be at least {MinDiskBytes}");
        Require(settings.ClientValidity >= TimeSpan.FromSeconds(1),
            $"ClientValidity is {settings.ClientValidity} and must be at least a second");
        Require(settings.MaxConnections > 0, $"MaxConnections is {settings.MaxConnections} and must be at least 1");
        return new BrokerOptions(Path.GetFullPath(HomePath.Resolve(settings.DataDirectory)))
        {
            Name = settings.Name,
            Cluster = settings.Cluster is { } cluster ? ToOptions(cluster, settings.Name) : null,
            Keyring = settings.SecretFile is { } path ? SecretFile.Read(HomePath.Resolve(path)) : null,
            Uplink = settings.Uplink is { } uplink ? UplinkCheck.ToOptions(uplink) : null,
            MaxDiskBytes = settings.MaxDiskBytes,
            ClientValidity = settings.ClientValidity,
        };
    }

    private static ClusterOptions ToOptions(ClusterSettings cluster, string name)
    {
        List<Listing> members = [];
        foreach (ClusterMember member in cluster.Members)
        {
            string? problem = MemberNames.Check(member?.Name, member?.Address, out Listing listing);
            Require(problem is null, $"Cluster.Members is wrong: {problem}");
            Require(!members.Exists(it => it.Name == listing.Name),
                $"Cluster.Members has the duplicate name '{listing.Name}'. Give each member its own");
            Require(
                !members.Exists(it => it.Address == listing.Address),
                $"Cluster.Members has the duplicate address {listing.Address}. Give each member its own");
            members.Add(listing);
        }

        Require(
            members.Count >= ClusterConfig.Voters,
            $"Cluster.Members lists {members.Count}, and a cluster needs at least three members: with two, neither could go on without the "
                + "other. Add a third, or remove Cluster to run standalone");
        Require(
            members.Count < Limits.MaxMembers, $"Cluster.Members lists {members.Count}, and a cluster has at most {Limits.MaxMembers - 1}");
        Require(
            members.Exists(member => member.Name == name),
            $"Name is '{name}' and must be one of those in Cluster.Members: {string.Join(", ", members.Select(member => member.Name))}");
        RequireBetween(nameof(cluster.RoundTime), cluster.RoundTime, shortestMs: 10);
        RequireBetween(nameof(cluster.ElectionTimeout), cluster.ElectionTimeout, shortestMs: 50);
        return new ClusterOptions([.. members]) { RoundTime = cluster.RoundTime, ElectionTimeout = cluster.ElectionTimeout };
    }

    // Any longer, and the sessions between members would time out between two pings.
    private static void RequireBetween(string key, TimeSpan time, int shortestMs) => Require(
        time.TotalMilliseconds >= shortestMs && time.TotalSeconds <= 10,
        $"Cluster.{key} is {time.TotalMilliseconds} ms and must be from {shortestMs} ms to 10 s");

    private static void Require(bool holds, string otherwise)
    {
        if (!holds)
            throw new BrokerSettingsException($"The setting {otherwise}.");
    }
}
