using System.Text.Json;
using HarakaMQ.Benchmarks.Brokers;
using HarakaMQ.Client;
using HarakaMQ.Peers;

namespace HarakaMQ.Benchmarks.Sites;

/// <summary>An uplink with the default settings, and a key. So it alone of the bridges is encrypted.</summary>
internal sealed class HarakaUplink : Bridge
{
    private const int HubPort = 11200;
    private const int SitePort = 11201;

    private readonly string _secret = Path.Combine(Folder, "hub.secret");
    private readonly string _keyFile = Path.Combine(Folder, "site.key");

    public HarakaUplink()
    {
        HarakaServers.Command("key", "init", _secret);
        File.WriteAllText(_keyFile, Issue("site", "--publish"));
    }

    public override async Task SubscribeAsync(Receiver receive)
    {
        IChannel channel = await (await ConnectAsync("office", HubPort, Issue("office", "--subscribe"))).CreateChannelAsync();
        await channel.SubscribeAsync("readings.#", message => receive(message.Body.Span));
        await channel.WaitForConfirmsAsync();
    }

    public override async Task PublishAsync(IEnumerable<(string Device, byte[] Body)> readings)
    {
        await using IConnection connection = await ConnectAsync("gateway", SitePort, key: null);
        IChannel channel = await connection.CreateChannelAsync();
        foreach ((string device, byte[] body) in readings)
            await channel.PublishAsync($"readings.{device}", body);
        await channel.WaitForConfirmsAsync();
    }

    protected override (ChildProcess, string) Launch(bool isSite)
    {
        string file = WriteSettings(isSite, JsonSerializer.Serialize(new
        {
            Listen = $"127.0.0.1:{(isSite ? SitePort : HubPort)}",
            Http = "off",
            DataDirectory = DataOf(isSite),
            SecretFile = isSite ? null : _secret,
            Uplink = isSite ? new { Address = $"{HubHost}:{HubPort}", AccessKeyFile = _keyFile, Send = "readings.#" } : null,
        }));
        return (new ChildProcess("dotnet", [HarakaServers.Haraka, "broker", "--config", file]), "ready on ");
    }

    private static Task<IConnection> ConnectAsync(string id, int port, string? key) =>
        new ConnectionFactory { ClientId = id, AccessKey = key, DataDirectory = Path.Combine(Folder, id) }
            .CreateConnectionAsync([$"127.0.0.1:{port}"], null);

    private string Issue(string name, string right) =>
        HarakaServers.Command("key", "issue", name, "--secret", _secret, right, "readings.#");
}
