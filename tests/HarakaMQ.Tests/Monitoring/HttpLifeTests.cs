using System.Net;
using HarakaMQ.Broker;
using HarakaMQ.Broker.Hosting.Running;
using HarakaMQ.Broker.Management;
using HarakaMQ.Client;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Tests.Monitoring;

public sealed class HttpLifeTests
{
    [Fact]
    public async Task A_taken_port_stops_the_start_only_if_it_was_asked_for()
    {
        await using EmbeddedRig first = await EmbeddedRig.StartAsync(settings => settings.Http = "127.0.0.1:0");
        await using var second = new EmbeddedRig();
        string taken = first.Broker.HttpEndPoint.ToString();

        BrokerException error = await Assert.ThrowsAsync<BrokerException>(() => second.StartBrokerAsync(settings => settings.Http = taken));
        await second.StartBrokerAsync(settings => settings.DefaultHttp = taken);

        Assert.Contains($"{taken}: the TCP port is in use", error.Message);
        Assert.Null(second.Broker.HttpEndPoint);
    }

    [Fact]
    public async Task An_embedded_broker_serves_none_unless_told_to()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();

        Assert.Null(rig.Broker.HttpEndPoint);
    }

    [Fact]
    public async Task The_command_loads_the_web_server_only_for_its_first_caller_and_stops_cleanly_with_it()
    {
        Assert.SkipUnless(OperatingSystem.IsLinux(), "Only Linux lists a process's libraries in /proc.");
        using var rig = new ProcessRig { Variables = { ["HARAKA_HTTP"] = "127.0.0.1:0" } };
        Haraka broker = rig.Start("broker", "--listen", rig.Address);
        await broker.UntilAsync(it => it.Output.Length > 0 && it.Errors.Contains("The dashboard is at"), "it was ready");
        var web = new Web(new Uri(broker.Errors.Split("The dashboard is at ")[1].Split('\n')[0]).Port);

        Assert.DoesNotContain("Kestrel", await File.ReadAllTextAsync($"/proc/{broker.Id}/maps"));
        Assert.Equal("ok\n", await web.TextAsync("healthz"));
        Assert.Contains("Kestrel", await File.ReadAllTextAsync($"/proc/{broker.Id}/maps"));
        Assert.Equal(0, await broker.TerminateAsync());
    }

    [Fact]
    public async Task The_dashboard_follows_the_broker_into_its_next_life()
    {
        Assert.SkipUnless(OperatingSystem.IsLinux(), "The number of the error is Linux's.");
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync(settings => settings.Http = "127.0.0.1:0");
        await rig.SubscribeAndLeaveAsync("away", null, "t");
        Assert.Equal(["away:t"], await rig.Web.NamesAsync("api/queues"));
        BrokerInstance first = rig.Broker.Instance;

        EndpointDriver driver = first.Field<EndpointDriver>();
        lock (driver.Gate)
            driver.Fail(new IOException("No space left on device", hresult: 28));

        Assert.Throws<BrokerAwayException>(() => new StateReader(first.TryLook).Look((_, _) => 0));
        await Eventually.Until(async () => (await rig.Web.SendAsync("healthz")).IsSuccessStatusCode, "it was back");
        Assert.NotSame(first, rig.Broker.Instance);
        Assert.Equal(["away:t"], await rig.Web.NamesAsync("api/queues"));
    }

    [Fact]
    public async Task Health_fails_while_publishes_wait_for_room()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync(it => (it.Http, it.MaxDiskBytes) = ("127.0.0.1:0", 64 * 1024));
        await rig.SubscribeAndLeaveAsync("away", null, "t");
        (_, IChannel writer) = await rig.ConnectAsync("writer");

        await writer.PublishAsync("t", new byte[100_000]);
        await writer.WaitForConfirmsAsync().InTime();

        Assert.Contains("MaxDiskBytes", await rig.Web.TextAsync("healthz", HttpStatusCode.ServiceUnavailable));
    }
}
