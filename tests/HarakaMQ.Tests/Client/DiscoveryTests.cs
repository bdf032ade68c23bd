using System.Net;
using HarakaMQ.Broker.Hosting.Discovery;
using HarakaMQ.Client;
using HarakaMQ.UdpTransport.Discovery;

namespace HarakaMQ.Tests.Client;

public sealed class DiscoveryTests
{
    // A bus and a daemon that end with the script. Avahi insists on owning its folder, and only root is mapped here.
    private const string Browse = """
        mount -t tmpfs none /run; mkdir /run/dbus; cd /run
        printf 'root:x:0:0::/:\navahi:x:0:0::/:\n' >passwd; mount --bind passwd /etc/passwd
        printf 'root:x:0:\navahi:x:0:\n' >group; mount --bind group /etc/group
        dbus-daemon --session --fork --address=unix:path=/run/dbus/system_bus_socket
        avahi-daemon --daemonize --no-drop-root --no-chroot --no-rlimits
        for service in _haraka._udp _mqtt._tcp; do timeout 60 avahi-browse --resolve --terminate --parsable $service; done
        """;

    private static readonly DnsRecord[] Records = new ServiceRecords(
        "Küche.1\n", tag: 7, [(ServiceTypes.Native, IPEndPoint.Parse("0.0.0.0:1")), (ServiceTypes.Mqtt, IPEndPoint.Parse("10.0.0.2:2"))])
        .At(IPAddress.Parse("10.0.0.1"));

    [Fact]
    public async Task The_command_and_avahi_find_an_advertised_broker_and_no_other()
    {
        Assert.SkipUnless(Namespaces.AreAvailable, "It needs Linux with user namespaces, iproute2 and nftables.");
        using var network = new Namespaces();
        using var rig = new ProcessRig { Variables = { ["HARAKA_ALLOWANONYMOUS"] = "true", ["HARAKA_NAME"] = "kitchen pi" } };
        await Task.WhenAll(StartAsync(1, advertises: true), StartAsync(2, advertises: false));

        Haraka near = rig.Own(new Haraka(rig.Folder, ["discover", "--timeout", "5"], launcher: network.Router));
        Haraka far = rig.Own(new Haraka(rig.Folder, ["discover"], launcher: network.Enter(3)));

        Assert.Equal((0, 3), (await near.ExitAsync(), await far.ExitAsync()));
        Assert.Equal([$"{Namespaces.IpOf(1)}:11100\tkitchen pi\tMQTT 1883"], near.Output);
        Assert.Contains("Advertise", far.Errors);

        Assert.SkipUnless(
            File.Exists("/usr/bin/avahi-browse") || Environment.GetEnvironmentVariable("REQUIRE_AVAHI") == "1", "It needs Avahi.");
        File.WriteAllText(rig.Folder["browse"], Browse);
        network.RunOn(0, $"unshare --mount --pid --fork sh -e '{rig.Folder["browse"]}' >'{rig.Folder["seen"]}'");
        Assert.Equal(
            [$"_haraka._udp {Namespaces.IpOf(1)} 11100 \"name=kitchen pi\"", $"_mqtt._tcp {Namespaces.IpOf(1)} 1883 \"name=kitchen pi\""],
            File.ReadLines(rig.Folder["seen"]).Select(line => line.Split(';')).Where(it => it[0] == "=")
                .Select(it => string.Join(' ', [it[4], .. it[7..]])));

        Task StartAsync(int host, bool advertises) => rig.Own(new Haraka(
                rig.Folder, ["broker", "--listen", "0.0.0.0:11100", "--mqtt", "0.0.0.0:1883", "--data", $"{host}"],
                new(rig.Variables) { ["HARAKA_ADVERTISE"] = $"{advertises}" }, launcher: network.Enter(host)))
            .UntilAsync(it => it.Output.Any(line => line.Contains("ready")), "it was ready");
    }

    [Fact]
    public void Any_name_survives_and_a_listener_is_announced_only_at_its_own_address()
    {
        DnsMessage response = DnsReader.Read(new DnsMessage(0, IsResponse: true, [], Records).Write());

        DiscoveredBroker broker = Assert.Single(BrokerDiscovery.ReadBrokers(response));

        Assert.Equal(("Küche.1\n", "10.0.0.1:1", null), (broker.Name, $"{broker.EndPoint}", broker.MqttPort));
    }

    [Theory]
    [InlineData("_HARAKA._udp.local", 0, true)]
    [InlineData("_haraka._udp.local", 59, true)]
    [InlineData("_haraka._udp.local", 60, false)]
    [InlineData("_ipp._tcp.local", 0, false)]
    public void A_query_is_answered_unless_it_knows_the_answer_well(string service, uint knownFor, bool isAnswered)
    {
        DnsRecord[] known = [.. Records.Select(record => record with { Seconds = knownFor })];

        Assert.Equal(isAnswered, ServiceRecords.Answers(Records, new DnsMessage(0, false, [new DnsQuestion(service, DnsType.Ptr)], known)));
    }

    [Theory]
    [InlineData("C00C 000C 0001")] // A name that points to itself.
    [InlineData("C0FF 000C 0001")] // And one that points past the end.
    [InlineData("05 6162")]
    public void A_malformed_query_is_dropped(string question) =>
        Assert.Null(DnsReader.Read(Convert.FromHexString($"0000 0000 0001 0000 0000 0000 {question}".Replace(" ", ""))));
}
