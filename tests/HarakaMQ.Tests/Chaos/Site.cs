using System.Collections.Concurrent;
using System.Text.Json;
using static HarakaMQ.Tests.Rigs.ClusterRig;

namespace HarakaMQ.Tests.Chaos;

/// <summary>A cluster whose members each have a small disk of their own, of unequal sizes.</summary>
internal sealed class Site : IAsyncDisposable
{
    private static readonly int[] DiskMebibytes = [32, 48, 128];

    // None of the faults excuses these.
    private static readonly string[] Alarms = ["differs from", "is damaged", "Raft engine failed", "Unhandled exception"];

    private readonly ConcurrentQueue<(Member Member, Haraka Process)> _runs = [];
    private int _names = 3;

    public ClusterRig Rig { get; } = new();

    public Member[] Members { get; private set; }

    public string[] Addresses => [.. Members.Select(member => member.Address)];

    public static async Task<Site> StartAsync(Random random)
    {
        var site = new Site();
        site.Members = [.. site.Rig.Members];
        foreach (Member member in site.Members)
            site.GiveDisk(member, random);
        Array.ForEach(site.Members, site.Launch);
        await site.UntilWholeAsync();
        return site;
    }

    /// <summary>A machine with an empty disk, which is no member yet.</summary>
    public Member Provision(Random random) => GiveDisk(Rig.Add($"m{++_names}"), random);

    public void Launch(Member member) => _runs.Enqueue((member, Rig.Launch(member, Members.Union([member]))));

    public void Replace(Member old, Member heir) => Members = [.. Members.Except([old]), heir];

    /// <summary>Runs <c>haraka member</c>, and again while it says that there is no majority to ask.</summary>
    public Task ChangeMembersAsync(params string[] change) => Eventually.Until(
        async () =>
        {
            Haraka command = Rig.Processes.Start(["member", .. change, "--broker", string.Join(',', Addresses), "--timeout", "110"]);

            // A removal whose answer was lost with its broker is found done.
            bool isDone = await command.ExitAsync() == 0 || command.Errors.Contains("there is no member");
            Assert.True(isDone || command.Errors.Contains("cut off from the majority"), command.Errors);
            return isDone;
        },
        $"the cluster took 'member {string.Join(' ', change)}'");

    /// <summary>Waits until every member sees all three, and no other, as voters in good health.</summary>
    public Task UntilWholeAsync() => Eventually.Until(
        async () =>
        {
            Assert.All(Members, member => Assert.False(member.Process.HasEnded, $"'{member.Name}' has ended."));
            await Task.Delay(100);
            return (await Task.WhenAll(Members.Select(StatesAsync))).All(states => states == "follower follower master");
        },
        "the cluster was whole");

    public void CheckLogs()
    {
        foreach ((Member member, Haraka process) in _runs)
            Assert.False(Alarms.Any(process.Errors.Contains), $"'{member.Name}' logged:\n{process.Errors}");
    }

    /// <summary>What each member says now, and the ends of the latest logs.</summary>
    public async Task<string> DescribeAsync()
    {
        List<string> lines = [];
        foreach (Member member in Members)
            lines.Add($"'{member.Name}' has {member.Disk.FreeBytes} bytes free, and says {await TryStatusAsync(member.Address)}");
        foreach ((Member member, Haraka process) in _runs.TakeLast(8).Union(Members.Select(member => (member, member.Process))))
            lines.AddRange([$"A run of '{member.Name}':", .. process.Errors.Split('\n').TakeLast(25)]);
        return string.Join('\n', lines);
    }

    public ValueTask DisposeAsync() => Rig.DisposeAsync();

    private static async Task<string> StatesAsync(Member viewer) => await TryStatusAsync(viewer.Address) is JsonElement status
        ? string.Join(' ', status.GetProperty("members").EnumerateArray().Select(member => member.GetProperty("state").GetString()).Order())
        : null;

    private Member GiveDisk(Member member, Random random)
    {
        member.Disk = Rig.Processes.Own(new SmallDisk(Rig.Processes.Folder[$"disk-{member.Name}"], random.GetItems(DiskMebibytes, 1)[0]));
        return member;
    }
}
