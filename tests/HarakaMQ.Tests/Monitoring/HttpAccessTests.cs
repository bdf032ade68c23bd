using System.Net;
using System.Text.Json;
using HarakaMQ.Broker;
using HarakaMQ.Broker.Hosting;
using HarakaMQ.Broker.Hosting.Http;
using HarakaMQ.Broker.Management;
using HarakaMQ.Client;
using HarakaMQ.Client.Runtime;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport.Security;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Tests.Monitoring;

public sealed class HttpAccessTests : IAsyncLifetime
{
    private readonly EmbeddedRig _rig = new();

    public async ValueTask InitializeAsync() =>
        await _rig.StartBrokerAsync(settings => (settings.Http, settings.SecretFile) = ("localhost:0", Keys.WriteSecret(_rig.Folder)));

    [Fact]
    public async Task On_loopback_only_loopback_names_are_answered()
    {
        foreach (string host in new[] { "localhost:8080", "LOCALHOST", "127.0.0.1", "[::1]:11180" })
            await _rig.Web.TextAsync("api", host: host);
        foreach (string host in new[] { "rebound.example", "127.0.0.1.example", "localhost.example:11180" })
            Assert.Contains("Host header", await _rig.Web.TextAsync("api", HttpStatusCode.Forbidden, host));

        using HttpResponseMessage page = await _rig.Web.SendAsync("/");
        Assert.StartsWith("default-src 'none';", Assert.Single(page.Headers.GetValues("Content-Security-Policy")));
    }

    [Fact]
    public async Task With_a_secret_a_body_is_shown_only_to_an_admin_who_may_subscribe_to_it()
    {
        await _rig.SubscribeAndLeaveAsync("away", Keys.Admin, "doors.#");
        (_, IChannel writer) = await _rig.ConnectAsync("writer", factory => factory.AccessKey = Keys.Admin);
        await writer.PublishAsync("doors.front", "code 1234");
        await writer.WaitForConfirmsAsync().InTime();

        foreach (string key in new[] { null, Keys.Issue("ops", [], [], isAdmin: true), Keys.Issue("ops", [], ["doors.*"], isAdmin: true) })
        {
            JsonElement next = (await _rig.Web.With(key).PeekAsync("admin/away:doors.#")).GetProperty("next");
            Assert.Contains("--subscribe 'doors.#'", next.Text("withheld"));
            Assert.DoesNotContain("code", next.GetRawText());
        }

        JsonElement peek = await _rig.Web.With(Keys.Issue("ops", [], ["doors.#"], isAdmin: true)).PeekAsync("admin/away:doors.#");
        Assert.Equal("code 1234", Assert.Single(peek.GetProperty("next").Items()).Text("text"));
    }

    [Fact]
    public async Task A_key_must_be_whole_of_this_secret_an_admins_and_not_revoked()
    {
        string revoked = Keys.Issue("former", [], [], isAdmin: true);
        await _rig.Web.With(revoked).TextAsync("api");
        await AdminQuery.AskAsync(
            new Revocation("former", IsUndo: false), [new("127.0.0.1", _rig.Port)], AccessKey.Parse(Keys.Admin), Eventually.Limit, default);
        string foreign = Keys.Issue("admin", [], [], isAdmin: true, Secret.Create(SystemServices.NextRandom));
        byte[] ticket = AccessKey.Parse(Keys.Admin).Credential.Ticket;
        string ticketOnly = new AccessKey("admin", new Credential(ticket, new byte[Credential.PskBytes])).Reveal();

        Assert.Contains("revoked", await _rig.Web.With(revoked).TextAsync("api", HttpStatusCode.Unauthorized));
        Assert.Contains("not from this", await _rig.Web.With(foreign).TextAsync("api", HttpStatusCode.Unauthorized));
        Assert.Contains("not from this", await _rig.Web.With(ticketOnly).TextAsync("api", HttpStatusCode.Unauthorized));
        Assert.Contains("cut short", await _rig.Web.With(Keys.Admin[..^4]).TextAsync("api", HttpStatusCode.Unauthorized));
        Assert.Contains("admin right", await _rig.Web.With(Keys.Issue("device", [], ["#"])).TextAsync("api", HttpStatusCode.Forbidden));
    }

    // The doorman alone, so that no test listens beyond loopback.
    [Fact]
    public void Beyond_loopback_a_key_is_needed_and_any_host_name_will_do()
    {
        var doorman = new HttpAuthenticator(
            new StateReader(_rig.Broker.Instance.TryLook), SecretFile.Read(_rig.Folder["secret"]), isLoopback: false);

        doorman.CheckHost("raspberrypi.local");
        Assert.Equal(HttpStatusCode.Unauthorized, Assert.Throws<HttpRefusal>(() => doorman.Admit("", "::1")).Status);
        Assert.Equal("admin", doorman.Admit($"Bearer {Keys.Admin}", "::1").Name);
    }

    [Theory]
    [InlineData("0.0.0.0:0", "SecretFile")]
    [InlineData("111800", "Http is '111800'")]
    [InlineData("http://127.0.0.1:1", "as in 127.0.0.1:11180")]
    public async Task An_address_that_is_bad_or_cannot_be_guarded_stops_the_start(string http, string words)
    {
        var settings = new BrokerSettings { Listen = "127.0.0.1:0", Http = http, AllowAnonymous = true, DataDirectory = _rig.Folder["x"] };

        Assert.Contains(words, (await Assert.ThrowsAsync<BrokerSettingsException>(() => BrokerHost.StartAsync(settings))).Message);
    }

    public ValueTask DisposeAsync() => _rig.DisposeAsync();
}
