using System.Net;
using System.Net.Security;
using System.Net.Sockets;
using System.Net.WebSockets;
using HarakaMQ.Broker;
using HarakaMQ.Broker.Hosting.Listeners;
using MQTTnet;

namespace HarakaMQ.Tests.Mqtt;

public sealed class ListenerTests
{
    [Fact]
    public async Task A_taken_port_stops_the_start_and_is_named()
    {
        await using MqttRig first = await MqttRig.StartAsync();
        await using var second = new EmbeddedRig();
        string taken = first.Broker.MqttEndPoint.ToString();

        BrokerException error = await Assert.ThrowsAsync<BrokerException>(
            () => second.StartBrokerAsync(settings => (settings.Mqtt, settings.WebSocket) = ("0", taken)));

        Assert.Contains($"{taken}: the TCP port is in use. Set WebSocket to", error.Message);
        Assert.False(Directory.Exists(second.Folder["broker"]));
    }

    [Theory]
    [InlineData("0.0.0.0:0", "tls.crt", "tls.key", "where anyone who reaches the port")]
    [InlineData("example.test:1883", "tls.crt", "tls.key", "The setting MqttTls is 'example.test:1883'")]
    [InlineData("0", null, null, "MqttTls needs the setting Certificate")]
    [InlineData("0", "none.crt", "tls.key", "none.crt")]
    [InlineData("0", "tls.key", "tls.crt", "tls.key': it holds no certificate")]
    [InlineData("0", "tls.crt", "other.key", "other.key' does not hold the private key")]
    [InlineData("0", "tls.crt", null, "Set Certificate.KeyFile")]
    public async Task A_bad_address_or_certificate_stops_the_start_and_is_named(string address, string file, string key, string words)
    {
        await using var rig = new EmbeddedRig();
        Certificates.Write(rig.Folder);
        Certificates.Write(rig.Folder, file: "other");

        BrokerSettingsException error = await Assert.ThrowsAsync<BrokerSettingsException>(() => rig.StartBrokerAsync(settings =>
        {
            settings.MqttTls = address;
            settings.Certificate = file is null ? null : new() { File = rig.Folder[file], KeyFile = key is null ? null : rig.Folder[key] };
        }));

        Assert.Contains(words, error.Message);
    }

    [Fact]
    public async Task A_renewed_certificate_is_picked_up_and_half_a_renewal_is_not()
    {
        using var rig = new ProcessRig();
        CertificateSettings files = Certificates.Write(rig.Folder);
        (rig.Variables["HARAKA_CERTIFICATE__FILE"], rig.Variables["HARAKA_CERTIFICATE__KEYFILE"]) = (files.File, files.KeyFile);
        Haraka broker = await rig.StartBrokerAsync("--mqtt-tls", rig.Address);
        CertificateSettings renewed = Certificates.Write(rig.Folder, "second", "renewed");

        File.Move(renewed.File, files.File, overwrite: true);
        await Eventually.Until(async () => await SubjectAsync() == "CN=first" && broker.Errors.Contains("stays in use"), "it had warned");
        File.Move(renewed.KeyFile, files.KeyFile, overwrite: true);

        await Eventually.Until(async () => await SubjectAsync() == "CN=second", "it showed the new one");

        async Task<string> SubjectAsync()
        {
            using var client = new TcpClient("127.0.0.1", rig.Port);
            await using var tls =
                new SslStream(client.GetStream(), false, (_, shown, _, _) => shown.Subject.StartsWith("CN=", StringComparison.Ordinal));
            await tls.AuthenticateAsClientAsync("127.0.0.1");
            return tls.RemoteCertificate.Subject;
        }
    }

    [Fact]
    public async Task A_flood_of_strangers_keeps_nobody_out()
    {
        const int Extra = 50;
        await using MqttRig rig = await MqttRig.StartAsync();
        MqttInbox inbox = await MqttInbox.SubscribeAsync(await rig.ConnectAsync("before"), "t");
        IPEndPoint[] ports = [rig.Broker.MqttEndPoint, rig.Broker.MqttTlsEndPoint, rig.Broker.WebSocketEndPoint];
        TcpClient[] flood =
            [.. Enumerable.Range(0, Callers.MaxStrangers + Extra).Select(it => new TcpClient("127.0.0.1", ports[it % 3].Port))];

        await rig.UntilEndedAsync(Extra);
        await (await rig.ConnectAsync("during", "ws")).SendAsync("t", "through");

        Assert.Equal("through", (await inbox.TakeAsync(1)).Single().Text());
        Array.ForEach(flood, client => client.Dispose());
    }

    [Fact]
    public async Task Past_the_limit_callers_are_turned_away_until_one_leaves()
    {
        await using MqttRig rig = await MqttRig.StartAsync(settings => settings.MaxConnections = 2);
        IMqttClient[] clients = [await rig.ConnectAsync("one"), await rig.ConnectAsync("two", "wss")];

        await Assert.ThrowsAnyAsync<MQTTnet.Exceptions.MqttCommunicationException>(() => rig.ConnectAsync("three"));
        await rig.UntilEndedAsync(1);
        await clients[1].DisconnectAsync();

        await Eventually.Until(async () => await Record.ExceptionAsync(() => rig.ConnectAsync("three")) is null, "there was room");
        Assert.True((await clients[0].SendAsync("t", "still here")).IsSuccess);
    }

    [Theory]
    [InlineData("/mqtt", "http://localhost:5173", false, HttpStatusCode.SwitchingProtocols)]
    [InlineData("/", null, false, HttpStatusCode.SwitchingProtocols)]
    [InlineData("/mqtt", "https://example.test", false, HttpStatusCode.Forbidden)]
    [InlineData("/haraka", "null", false, HttpStatusCode.Forbidden)]
    [InlineData("/mqtt", "https://example.test", true, HttpStatusCode.SwitchingProtocols)]
    [InlineData("/api/overview", null, true, HttpStatusCode.NotFound)]
    public async Task A_page_from_elsewhere_cannot_use_a_broker_that_only_loopback_guards(
        string path, string origin, bool allowsAnonymous, HttpStatusCode status)
    {
        await using MqttRig rig = await MqttRig.StartAsync(settings => settings.AllowAnonymous = allowsAnonymous);
        using var socket = new ClientWebSocket { Options = { Proxy = null, CollectHttpResponseDetails = true } };
        socket.Options.AddSubProtocol("mqtt");
        socket.Options.SetRequestHeader("Origin", origin);

        await Record.ExceptionAsync(() => socket.ConnectAsync(new Uri($"ws://{rig.Broker.WebSocketEndPoint}{path}"), default).InTime());

        Assert.Equal(status, socket.HttpStatusCode);
        Assert.Contains("only WebSocket", await new Web(rig.Broker.WebSocketEndPoint.Port).TextAsync("", HttpStatusCode.NotFound));
    }

    [Theory]
    [InlineData("off", "Kestrel", "System.Net.Security", "System.Net.WebSockets")]
    [InlineData("0", "Kestrel")]
    public async Task What_is_switched_off_is_not_loaded(string mqtt, params string[] libraries)
    {
        Assert.SkipUnless(OperatingSystem.IsLinux(), "Only Linux lists a process's libraries in /proc.");
        using var rig = new ProcessRig();
        Haraka broker = await rig.StartBrokerAsync("--mqtt", mqtt);
        await rig.RunAsync("pub", "t", "text");

        string loaded = await File.ReadAllTextAsync($"/proc/{broker.Id}/maps");

        Assert.All(libraries, library => Assert.DoesNotContain(library, loaded));
    }
}
