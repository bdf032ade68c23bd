using System.Text.Json;

namespace HarakaMQ.Tests.Uplink;

/// <summary>A site and its hub as real processes, on hosts with a link between them that can be cut.</summary>
public sealed class DrainTests
{
    private const int Count = 60_000;

    [Fact]
    public async Task Readings_gather_while_the_link_is_cut_and_arrive_once_and_in_order_though_both_sides_are_killed()
    {
        Assert.SkipUnless(Namespaces.AreAvailable, "It needs Linux with user namespaces, iproute2 and nftables.");
        using var network = new Namespaces();
        using var rig = new ProcessRig();
        File.WriteAllText(rig.Folder["site.key"], Keys.Issue("site", ["t"], []));
        string uplink = JsonSerializer.Serialize(new { Address = Namespaces.IpOf(1), AccessKeyFile = "site.key", Send = "t" });
        string[] hubFlags = ["--listen", "0.0.0.0:11100", "--secret", Keys.WriteSecret(rig.Folder)];
        string[] readings =
            [.. Enumerable.Range(0, Count).Select(number => $$"""{"seq":{{number}},"note":"{{Guid.NewGuid()}}"}""".PadRight(200))];
        network.DropFrom(2);
        Haraka[] brokers = await Task.WhenAll(StartAsync(1), StartAsync(2));
        Haraka office = Run(1, "sub", "t", "--id", "office", "--key", Keys.Admin);
        Haraka gateway = Run(2, "pub", "t", "--lines");
        await gateway.Input.WriteAsync(string.Join('\n', readings));
        gateway.Input.Close();
        Assert.Equal(0, await gateway.ExitAsync());
        await office.UntilAsync(it => it.Errors.Contains("subscribed"), "it had subscribed");
        await brokers[1].UntilAsync(
            it => string.Concat([.. it.Output, it.Errors]).Contains("no hub answers"), "the site said why it waits");

        network.Heal();
        foreach (int host in (int[])[2, 1])
        {
            int before = office.Output.Length;
            await office.UntilAsync(it => it.Output.Length > before || before == Count, "more had crossed");
            await brokers[host - 1].KillAsync();
            await StartAsync(host);
        }

        await office.UntilAsync(it => it.Output.Length >= Count, "all had crossed");
        Assert.Equal(readings, office.Output);

        Haraka Run(int host, params string[] arguments) => rig.Own(new Haraka(
            rig.Folder, arguments, host == 2 && arguments[0] == "broker" ? new() { ["HARAKA_UPLINK"] = uplink } : null,
            launcher: network.Enter(host)));

        async Task<Haraka> StartAsync(int host)
        {
            Haraka broker = Run(host, ["broker", "--data", $"{host}", .. host == 1 ? hubFlags : []]);
            await broker.UntilAsync(it => it.Output.Any(line => line.Contains("ready")), "it was ready");
            return broker;
        }
    }
}
