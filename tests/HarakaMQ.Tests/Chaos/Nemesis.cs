using System.Diagnostics;
using static HarakaMQ.Tests.Rigs.ClusterRig;

namespace HarakaMQ.Tests.Chaos;

/// <summary>A fault that begins after a delay, lasts a while, and is then mended as an operator would.</summary>
internal sealed record Fault(string Name, Func<Task> StrikeAndHealAsync);

/// <summary>
/// Draws rounds of up to three faults that overlap. The seed decides all that is drawn, but not how real processes interleave.
/// </summary>
internal sealed class Nemesis(Site site, Workload workload, Random random, string onlyKinds)
{
    // Every kind comes up once before any comes again, so that a short run has them all.
    private readonly Queue<Kind> _deck = [];

    private enum Kind { Kill, KillAll, Stop, Freeze, Wipe, Replace, Partition, SlowDisk, FullDisk, Flood }

    public Fault[] PlanRound()
    {
        Member[] members = [.. site.Members];
        random.Shuffle(members);
        List<Kind> kinds = [];
        for (int count = random.Next(1, 4); kinds.Count < count && MayJoin(Peek(), kinds);)
            kinds.Add(_deck.Dequeue());

        // A process has one fault at a time, while that of a disk or a link may strike any member.
        return [.. kinds.Select((kind, index) => Plan(kind, kind <= Kind.Replace ? members[index] : members[random.Next(3)]))];
    }

    // A cluster survives the loss of one disk at a time.
    private static bool MayJoin(Kind kind, List<Kind> others) => !others.Contains(kind) && others.All(other => (kind, other) switch
    {
        (Kind.Wipe or Kind.Replace, Kind.Wipe or Kind.Replace) => false,
        (Kind.KillAll, <= Kind.Replace) or ( <= Kind.Replace, Kind.KillAll) => false,
        _ => true,
    });

    private static async Task SlowDownAsync(Member member, int milliseconds, TimeSpan duration)
    {
        string[] command =
        [
            .. member.Disk.Inside, "strace", "-f", "-qq", "-o", "/dev/null", "-e", "trace=fsync,fdatasync",
            "-e", $"inject=fsync,fdatasync:delay_exit={milliseconds}ms", "-p", $"{member.Process.Id}",
        ];
        Haraka broker = member.Process;
        using Process strace = Process.Start(new ProcessStartInfo(command[0], command[1..]) { RedirectStandardError = true });
        Task<string> errors = strace.StandardError.ReadToEndAsync();
        await Task.Delay(duration);
        bool hasFailed = strace.HasExited && !broker.HasEnded;
        strace.Kill();
        Assert.False(hasFailed, $"strace failed: {await errors}");
    }

    private Kind Peek()
    {
        if (_deck.Count == 0)
        {
            Kind[] kinds = onlyKinds is null or "" ? Enum.GetValues<Kind>() : [.. onlyKinds.Split(',').Select(Enum.Parse<Kind>)];
            random.Shuffle(kinds);
            Array.ForEach(kinds, _deck.Enqueue);
        }

        return _deck.Peek();
    }

    private Fault Plan(Kind kind, Member member)
    {
        // A few outlast the 30 s for which the others keep what an absent member has missed.
        int seconds = random.Next(12) == 0 ? 35 : random.Next(1, 9);
        (TimeSpan delay, TimeSpan duration) = (TimeSpan.FromMilliseconds(random.Next(3000)), TimeSpan.FromSeconds(seconds));
        Member[] others = [.. site.Members.Except([member])];
        Member[] beyond = random.Next(3) == 0 ? random.GetItems(others, 1) : others;
        (bool isOneWay, bool isDead) = (random.Next(3) == 0, random.Next(2) == 0);
        int syncMilliseconds = random.GetItems([50, 500, 2000], 1)[0];
        Crossbar links = site.Rig.Crossbar;
        Member heir = kind == Kind.Replace ? site.Provision(random) : null;
        (string name, Func<Task> strike) = kind switch
        {
            Kind.Kill => Named($"SIGKILL of {member.Name}", () => RestartAsync(member, member.Process.KillAsync, duration)),
            Kind.KillAll => Named(
                "SIGKILL of all", () => Task.WhenAll(site.Members.Select(each => RestartAsync(each, each.Process.KillAsync, duration)))),
            Kind.Stop => Named($"SIGTERM of {member.Name}", () => RestartAsync(member, () => StopAsync(member), duration)),
            Kind.Freeze => Named(
                $"SIGSTOP of {member.Name}",
                () => ForAsync(duration, () => member.Process.Signal("STOP"), () => member.Process.Signal("CONT"))),
            Kind.Wipe => Named($"wipe of {member.Name}", () => RestartAsync(member, () => WipeAsync(member), duration)),
            Kind.Replace => Named(
                $"{heir.Name} replaces a {(isDead ? "dead" : "running")} {member.Name}",
                () => ReplaceAsync(member, heir, isDead, duration)),
            Kind.Partition => Named(
                $"{member.Name} cut {(isOneWay ? "one way " : "")}from {string.Join(" and ", beyond.Select(other => other.Name))}",
                () => ForAsync(duration, () => links.Cut(member.Port, beyond.Select(it => it.Port), isOneWay), links.Heal)),
            Kind.SlowDisk => Named(
                $"syncs of {syncMilliseconds} ms at {member.Name}", () => SlowDownAsync(member, syncMilliseconds, duration)),
            Kind.FullDisk => Named($"full disk at {member.Name}", () => ForAsync(duration, member.Disk.Fill, member.Disk.Unfill)),
            _ => Named("a flood for sleeping subscribers", () => workload.FloodAsync(duration)),
        };
        return new Fault($"{name} for {seconds} s", async () =>
        {
            await Task.Delay(delay);
            await strike();
        });

        static (string, Func<Task>) Named(string name, Func<Task> strike) => (name, strike);
    }

    private static async Task ForAsync(TimeSpan duration, Action strike, Action heal)
    {
        strike();
        await Task.Delay(duration);
        heal();
    }

    private static async Task StopAsync(Member member) => Assert.True(await member.Process.TerminateAsync() == 0, member.Process.Errors);

    private static async Task WipeAsync(Member member)
    {
        await member.Process.KillAsync();
        Directory.Delete(Path.Combine(member.Disk.FromOutside, "data"), recursive: true);
    }

    private async Task RestartAsync(Member member, Func<Task> end, TimeSpan downtime)
    {
        await end();
        await Task.Delay(downtime);
        site.Launch(member);
    }

    private async Task ReplaceAsync(Member old, Member heir, bool isDead, TimeSpan delay)
    {
        if (isDead)
            await old.Process.KillAsync();
        await site.ChangeMembersAsync("add", heir.Name, heir.Address);
        site.Launch(heir);
        await Task.Delay(delay);
        await site.ChangeMembersAsync("remove", old.Name);
        site.Replace(old, heir);
        Assert.True(isDead | await old.Process.ExitAsync() == 0, old.Process.Errors);
    }
}
