using System.Security.Cryptography;
using HarakaMQ.Upgrade.Rigs;

namespace HarakaMQ.Upgrade;

/// <summary>The format version rises only when every member has it. Version 2 logs state hashes, which would crash release 1.</summary>
public sealed class VersionTests : IDisposable
{
    // Longer than a master takes to raise the version.
    private const int WatchSeconds = 6;

    private readonly Site _site = new();

    public void Dispose() => _site.Dispose();

    [Fact]
    public async Task A_standalone_broker_raises_its_version_at_its_start()
    {
        var broker = new Broker(_site, "solo");
        await broker.StartAsync(Release.One);
        await broker.RunAsync(Release.One, "pub", "door", "open", "--retain");
        await broker.StopAsync();

        await broker.StartAsync(Release.Current);

        Status status = await broker.StatusAsync();
        Assert.Equal(2, status.FormatVersion);
        Assert.Equal(2, status.MaxFormatVersion);
        await broker.StopAsync();
        await AssertReleaseOneRefusesFolderAsync(broker, members: null);
        await broker.StartAsync(Release.Current);
        Assert.Equal(["open"], await broker.RunAsync(Release.One, "sub", "door", "--count", "1"));
    }

    [Fact]
    public async Task A_cluster_raises_its_version_only_when_every_member_is_up_and_has_it()
    {
        await _site.UseKeysAsync(Release.One);
        var cluster = new Cluster(_site);
        Broker a = cluster.Members[0];
        Broker b = cluster.Members[1];
        Broker c = cluster.Members[2];
        await cluster.StartAsync(Release.Current, Release.Current, Release.One);
        var fleet = new Fleet(_site, cluster.Members);
        await fleet.StartAsync();

        // One member is down, and then on release 1 under a master that could raise the version.
        await c.StopAsync();
        await AssertStaysAtVersionOneAsync(fleet, a, b);
        await cluster.RejoinAsync(c, Release.One);
        await AssertStaysAtVersionOneAsync(fleet, a, b);
        Assert.Equal([2, 2, 1], (await a.StatusAsync()).Members.OrderBy(it => it.Name).Select(it => it.MaxFormatVersion));

        // Each member was last seen with version 2, but the one that is down may be going back, and does.
        await a.StopAsync();
        await cluster.RestartAsync(c, Release.Current);
        await AssertStaysAtVersionOneAsync(fleet, b, c);
        await cluster.RejoinAsync(a, Release.One);
        await fleet.FlowAsync();

        await cluster.RestartAsync(a, Release.Current);

        await UntilVerifiedAtVersionTwoAsync(cluster.Members);
        await fleet.FlowAsync();
        await a.StopAsync();
        await AssertReleaseOneRefusesFolderAsync(a, cluster.Members);
        await cluster.RejoinAsync(a, Release.Current);
        await fleet.FinishAsync();
        await cluster.UntilAgreedAsync();
        Assert.All(cluster.Members, member => member.AssertFoundNoDamage());
    }

    [Fact]
    public async Task A_cluster_at_version_2_refuses_an_empty_release_1_broker()
    {
        var cluster = new Cluster(_site);
        Broker replaced = cluster.Members[2];
        await cluster.StartAsync(Release.Current, Release.Current, Release.Current);
        await UntilVerifiedAtVersionTwoAsync(cluster.Members);
        await replaced.StopAsync();
        Directory.Delete(replaced.Folder, recursive: true);

        await replaced.StartAsync(Release.One, cluster.Members);

        Child member = cluster.Members[0].Process;
        string refusal = $"{replaced.Address} is not admitted: it supports format version 1";
        await member.UntilAsync(() => member.Errors.Contains(refusal, StringComparison.Ordinal), "the cluster refused it");
        await cluster.Members[0].RunAsync(Release.One, "pub", "door", "open", "--retain");
        Assert.DoesNotContain((await cluster.Members[0].StatusAsync()).Members, it => it.Name == replaced.Name && it.IsInStep);

        // It was sent nothing that could crash it, and joins once it is upgraded.
        await replaced.StopAsync();
        await cluster.RejoinAsync(replaced, Release.Current);
        Assert.Equal(["open"], await replaced.RunAsync(Release.One, "sub", "door", "--count", "1"));
        Assert.Equal(2, (await replaced.StatusAsync()).FormatVersion);
    }

    private static async Task AssertStaysAtVersionOneAsync(Fleet fleet, params Broker[] upgraded)
    {
        await fleet.FlowAsync(WatchSeconds);
        foreach (Broker member in upgraded)
        {
            Status status = await member.StatusAsync();
            Assert.Equal(1, status.FormatVersion);
            Assert.Equal(2, status.MaxFormatVersion);
            Assert.Null(status.StateVerifiedAtCut);
        }
    }

    private static async Task UntilVerifiedAtVersionTwoAsync(Broker[] members)
    {
        foreach (Broker member in members)
        {
            Status status = await member.UntilAsync(it => it.StateVerifiedAtCut is not null, $"{member.Name} had compared its state");
            Assert.Equal(2, status.FormatVersion);
        }
    }

    private static async Task AssertReleaseOneRefusesFolderAsync(Broker broker, Broker[]? members)
    {
        string[] before = HashFiles(broker.Folder);

        Child refusing = broker.Launch(Release.One, members);

        Assert.Equal(1, await refusing.ExitAsync());
        Assert.Contains("has format version 2 and this HarakaMQ reads up to 1", refusing.Errors, StringComparison.Ordinal);
        Assert.Equal(before, HashFiles(broker.Folder));
    }

    private static string[] HashFiles(string folder) =>
    [
        .. Directory.GetFiles(folder, "*", SearchOption.AllDirectories).Order(StringComparer.Ordinal)
            .Select(file => $"{file} {Convert.ToHexString(SHA256.HashData(File.ReadAllBytes(file)))}"),
    ];
}
