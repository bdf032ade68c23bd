using System.Security.Cryptography;
using HarakaMQ.Broker;
using static HarakaMQ.Tests.Rigs.ClusterRig;

namespace HarakaMQ.Tests.Cluster;

/// <summary>Changing members with <c>haraka member</c>, and brokers that must be turned away.</summary>
public sealed class MembershipTests
{
    [Fact]
    public async Task A_dead_member_is_replaced_and_a_wiped_one_rejoins_while_traffic_goes_on()
    {
        await using ClusterRig rig = await StartAsync();
        Member dead = await rig.MasterAsync();
        (Member wiped, Member stays) = (rig.Others(dead)[0], rig.Others(dead)[1]);
        Traffic traffic = await Traffic.StartAsync(rig, dead, wiped);
        Assert.Contains("needs three voters", await rig.Processes.FailAsync(1, "member", "remove", stays.Name, "--broker", stays.Address));
        Assert.Contains("no member 'x'", await rig.Processes.FailAsync(1, "member", "remove", "x", "--broker", stays.Address));
        await traffic.BeginBurstAsync();
        await dead.Process.KillAsync();
        await UntilStatesAsync(stays, "down follower master");

        Member heir = rig.Add("d");
        await rig.Processes.RunAsync("member", "add", heir.Name, heir.Address, "--broker", stays.Address);
        rig.Members.Add(heir);
        await rig.StartAsync(heir);
        await UntilStatesAsync(stays, "down follower master replica");
        Assert.Equal([$"Removed '{dead.Name}'."], await rig.Processes.RunAsync("member", "remove", dead.Name, "--broker", heir.Address));
        await UntilStatesAsync(heir, "follower follower master");

        await traffic.BeginBurstAsync();
        await wiped.Process.KillAsync();
        Directory.Delete(rig.DataOf(wiped), recursive: true);
        await rig.StartAsync(wiped);
        await UntilStatesAsync(wiped, "follower follower master");

        // Nothing is left of the first three.
        await stays.Process.KillAsync();
        await traffic.AssertAllArrivedOnceInOrderAsync();
        Assert.Equal(1, await rig.Launch(dead).ExitAsync());
        Assert.Contains("was removed from its cluster", dead.Process.Errors);
    }

    [Fact]
    public async Task A_member_that_is_removed_before_it_has_caught_up_after_a_full_disk_stops_without_failing()
    {
        await using ClusterRig rig = await StartAsync();
        (Member stays, Member leaves, var disk) = (await rig.MasterAsync(), rig.Add("d"), new SlowDisk());
        await rig.Processes.RunAsync("member", "add", leaves.Name, leaves.Address, "--broker", stays.Address);
        rig.Members.Add(leaves);
        await using BrokerHost host = await EmbeddedCluster.HostAsync(rig, leaves, options => options with { Files = disk });
        await UntilStatesAsync(leaves, "follower follower master replica");
        object first = host.Instance;

        disk.BeforeNextSync(() =>
        {
            rig.Isolate(leaves);
            throw new IOException("No space left on device", hresult: 28);
        });
        await rig.Processes.RunAsync("pub", "t", "to be copied", "--broker", stays.Address, "--timeout", "100");
        await Eventually.Until(() => host.Instance != first, "it had started again");
        await rig.Processes.RunAsync("member", "remove", leaves.Name, "--broker", stays.Address);
        rig.Crossbar.Heal();

        await Task.WhenAny(host.Completion).InTime();
        Assert.Null(host.Completion.Exception);
    }

    [Fact]
    public async Task A_member_with_a_flipped_bit_keeps_the_original_and_repairs_itself_from_the_others()
    {
        await using ClusterRig rig = await StartAsync();
        (Member damaged, Member other) = (rig.Members[0], rig.Members[1]);
        await rig.Processes.RunAsync("sub", "t", "--broker", damaged.Address, "--id", "away", "--count", "0", "--timeout", "100");
        await rig.Processes.RunAsync("pub", "t", "precious", "--broker", damaged.Address, "--timeout", "100");
        await UntilStatesAsync(damaged, "follower follower master");
        await damaged.Process.KillAsync();
        string segment = Path.Combine("log", "0000000001.log");
        byte[] bytes = File.ReadAllBytes(Path.Combine(rig.DataOf(damaged), segment));
        bytes[40] ^= 1;
        File.WriteAllBytes(Path.Combine(rig.DataOf(damaged), segment), bytes);

        await rig.StartAsync(damaged);
        await UntilStatesAsync(damaged, "follower follower master");
        await other.Process.KillAsync();

        Assert.Contains("is damaged at offset 24", damaged.Process.Errors);
        Assert.Equal(bytes, File.ReadAllBytes(Path.Combine(rig.DataOf(damaged), "damaged", segment)));
        Assert.Equal(
            ["precious"],
            await rig.Processes.RunAsync("sub", "t", "--broker", damaged.Address, "--id", "away", "--count", "1", "--timeout", "100"));
    }

    [Fact]
    public async Task A_broker_whose_list_disagrees_is_refused_and_the_others_wait_for_it()
    {
        await using var rig = new ClusterRig();
        (Member a, Member b, Member c) = (rig.Members[0], rig.Members[1], rig.Members[2]);
        await Task.WhenAll(rig.StartAsync(a), rig.StartAsync(b));
        await UntilStatesAsync(a, "down joining joining");
        await UntilStatesAsync(b, "down joining joining");

        Assert.Equal(2, await rig.Launch(c, [a, b, c, rig.Add("d")]).ExitAsync());
        Assert.Contains("The member lists disagree", c.Process.Errors);

        await rig.StartAsync(c);
        await UntilStatesAsync(c, "follower follower master");
    }

    [Fact]
    public async Task A_second_broker_of_one_name_and_one_that_was_never_added_are_refused()
    {
        await using ClusterRig rig = await StartAsync();
        await UntilStatesAsync(rig.Members[0], "follower follower master");
        (Member twin, Member stranger) = (rig.Add("b"), rig.Add("d"));

        int[] codes = await Task.WhenAll(rig.Launch(twin).ExitAsync(), rig.Launch(stranger, [.. rig.Members, stranger]).ExitAsync());

        Assert.Equal([2, 2], codes);
        Assert.Contains("Another running broker is the member 'b'", twin.Process.Errors);
        Assert.Contains($"'haraka member add d {stranger.Address}'", stranger.Process.Errors);
        await UntilStatesAsync(rig.Members[0], "follower follower master");
    }

    [Fact]
    public async Task A_folder_of_another_cluster_or_another_member_is_refused_and_stays_as_it_was()
    {
        await using ClusterRig rig = await StartAsync();
        (Member a, Member b, Member c) = (rig.Members[0], rig.Members[1], rig.Members[2]);
        await UntilStatesAsync(c, "follower follower master");
        await rig.Processes.RunAsync("pub", "t", "kept", "--retain", "--broker", c.Address);
        await Task.WhenAll(rig.Members.Select(member => member.Process.TerminateAsync()));
        string[] before = Contents(rig.DataOf(c));

        string file = rig.Processes.Folder[$"b-{b.Port}.json"];
        Assert.Contains("belongs to the member 'c'", await rig.Processes.FailAsync(1, "broker", "--config", file, "--data", rig.DataOf(c)));
        Assert.Contains("belongs to a member of a cluster",
            await rig.Processes.FailAsync(1, "broker", "--listen", "127.0.0.1:0", "--data", rig.DataOf(c)));

        // A second cluster, of the same names at the same addresses.
        Directory.Move(rig.DataOf(c), rig.Processes.Folder["first"]);
        Array.ForEach([a, b], member => Directory.Delete(rig.DataOf(member), recursive: true));
        await Task.WhenAll(rig.Members.Select(rig.StartAsync));
        await UntilStatesAsync(c, "follower follower master");
        await c.Process.KillAsync();
        Directory.Delete(rig.DataOf(c), recursive: true);
        Directory.Move(rig.Processes.Folder["first"], rig.DataOf(c));

        Assert.Equal(1, await rig.Launch(c).ExitAsync());
        Assert.Contains("belongs to another cluster", c.Process.Errors);
        Assert.Equal(before, Contents(rig.DataOf(c)));
    }

    [Theory]
    [InlineData("""[{"Name":"a","Address":"127.0.0.1:1"},{"Name":"b","Address":"127.0.0.1:2"}]""", "at least three members")]
    [InlineData("""[{"Name":"a","Address":"127.0.0.1:1"},{"Name":"b","Address":"127.0.0.1:2"},{"Name":"a","Address":"127.0.0.1:3"}]""",
        "duplicate name 'a'")]
    [InlineData("""[{"Name":"a","Address":"localhost:1"},{"Name":"b","Address":"LOCALHOST:1"}]""", "duplicate address localhost:1")]
    [InlineData("""[{"Name":"x","Address":"127.0.0.1:1"},{"Name":"y","Address":"127.0.0.1:2"},{"Name":"z","Address":"127.0.0.1:3"}]""",
        "must be one of those")]
    [InlineData("""[{"Name":"a","Adress":"127.0.0.1:1"}]""", "'Cluster.Members[0].Adress'")]
    public async Task A_bad_member_list_is_refused_before_a_folder_is_made(string members, string cause)
    {
        using var rig = new ProcessRig();
        File.WriteAllText(rig.Folder["a.json"], $$"""{ "Name": "a", "DataDirectory": "data", "Cluster": { "Members": {{members}} } }""");

        Assert.Contains(cause, await rig.FailAsync(2, "broker", "--config", "a.json"));
        Assert.False(Directory.Exists(rig.Folder["data"]));
    }

    private static string[] Contents(string folder) => [.. Directory.GetFiles(folder, "*", SearchOption.AllDirectories).Order()
        .Select(path => $"{Path.GetRelativePath(folder, path)} {Convert.ToHexString(SHA256.HashData(File.ReadAllBytes(path)))}")];
}
