using System.Globalization;
using HarakaMQ.Benchmarks.Brokers;

namespace HarakaMQ.Benchmarks.Links;

/// <summary>The loopback interface of the worker's own network namespace.</summary>
internal static class Loopback
{
    public const string Host = "127.0.0.1";

    public static long Packets => long.Parse(
        File.ReadLines("/proc/self/net/dev").Select(line => line.Split([' ', ':'], StringSplitOptions.RemoveEmptyEntries))
            .First(fields => fields[0] == "lo")[2],
        CultureInfo.InvariantCulture);

    /// <summary>As on any machine, which is fastest for TCP.</summary>
    public static void UseDefaults() => Programs.Ip("link set lo up mtu 65536 gso_max_segs 65535");

    /// <summary>Has the kernel cut every batch into Ethernet's packets, so that each counts.</summary>
    public static void ActAsEthernet() => Programs.Ip("link set lo mtu 1500 gso_max_segs 1");
}
