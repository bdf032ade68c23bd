using System.Diagnostics;
using System.Globalization;

namespace HarakaMQ.Tests.Rigs;

/// <summary>
/// Network namespaces for three hosts, joined by a fourth that routes and filters. They belong to a user namespace of their own, so
/// they need no root, touch none of the machine's networks, and vanish with the processes that hold them.
/// </summary>
internal sealed class Namespaces : IDisposable
{
    private readonly List<Process> _holders = [];

    public Namespaces()
    {
        Hold(["unshare", "--user", "--map-root-user", "--net"]);
        Run(Router, """
            echo 1 >/proc/sys/net/ipv4/ip_forward
            nft 'add table ip wall; add chain ip wall through { type filter hook forward priority 0; }'
            """);
        for (int host = 1; host <= 3; host++)
        {
            Hold([.. Router, "unshare", "--net"]);
            Run(Router, $"""
                ip link add to{host} type veth peer name eth0 netns {_holders[host].Id}
                ip address add 10.77.{host}.1/24 dev to{host}
                ip link set to{host} up
                """);
            Run(Enter(host), $"""
                ip link set lo up
                ip address add {IpOf(host)}/24 dev eth0
                ip link set eth0 up
                ip route add default via 10.77.{host}.1
                """);
        }
    }

    public static bool AreAvailable => OperatingSystem.IsLinux()
        && TryRun(
            [], "unshare --user --map-root-user --net sh -c 'ip link add one type veth peer name two && nft add table ip test'") is null;

    /// <summary>What to put before a command to run it where every host can always be reached.</summary>
    public string[] Router => Enter(0);

    public static string IpOf(int host) => $"10.77.{host}.2";

    public string[] Enter(int host) => ["nsenter", $"--target={_holders[host].Id}", "--user", "--net", "--preserve-credentials"];

    public void DropFrom(int host) => Run(Router, $"nft add rule ip wall through ip saddr {IpOf(host)} drop");

    public void DropTo(int host) => Run(Router, $"nft add rule ip wall through ip daddr {IpOf(host)} drop");

    /// <summary>As a NAT would, the router then passes only what the host sends from the new one.</summary>
    public void AddAddressAndHideTheFirst(int host, string ip)
    {
        Run(Enter(host), $"ip address add {ip}/24 dev eth0");
        DropFrom(host);
    }

    public void RunOn(int host, string script) => Run(Enter(host), script);

    /// <summary>One of a host's network counters, as in <c>("Ip", "OutNoRoutes")</c>.</summary>
    public long Counter(int host, string protocol, string name)
    {
        string[][] rows = [.. File.ReadLines($"/proc/{_holders[host].Id}/net/snmp").Select(line => line.Split(' '))
            .Where(row => row[0] == $"{protocol}:")];
        return long.Parse(rows[1][Array.IndexOf(rows[0], name)], CultureInfo.InvariantCulture);
    }

    /// <summary>As <see cref="Enter"/>, for a command that looks names up in the folder's file <c>hosts</c> and nowhere else.</summary>
    public string[] EnterWithHosts(int host, TempFolder folder)
    {
        File.WriteAllText(folder["nsswitch.conf"], "passwd: files\nhosts: files\n");
        const string Mount = """mount --bind "$0/hosts" /etc/hosts; mount --bind "$0/nsswitch.conf" /etc/nsswitch.conf; exec "$@" """;
        return [.. Enter(host), "unshare", "--mount", "sh", "-ec", Mount, folder.Root];
    }

    public void Heal() => Run(Router, "nft flush chain ip wall through");

    public void Dispose()
    {
        foreach (Process holder in _holders)
        {
            holder.Kill();
            holder.Dispose();
        }
    }

    private static void Run(string[] enter, string script) => Assert.Null(TryRun(enter, script));

    private static string TryRun(string[] enter, string script)
    {
        using Process shell = Start([.. enter, "sh", "-ec", $"PATH=$PATH:/usr/sbin:/sbin; {script}"]);
        string errors = shell.StandardError.ReadToEnd();
        shell.WaitForExit();
        return shell.ExitCode == 0 ? null : $"{script}: {errors}";
    }

    private static Process Start(string[] command) =>
        Process.Start(new ProcessStartInfo(command[0], command[1..]) { RedirectStandardInput = true, RedirectStandardError = true });

    private void Hold(string[] unshare)
    {
        _holders.Add(Start([.. unshare, "sh", "-c", "echo inside >&2; exec cat"]));
        Assert.Equal("inside", _holders[^1].StandardError.ReadLine());
    }
}
