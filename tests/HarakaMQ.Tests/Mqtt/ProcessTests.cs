using System.Diagnostics;
using System.Net.Sockets;
using System.Text;
using System.Text.Json;
using HarakaMQ.Simulator.Mqtt;

namespace HarakaMQ.Tests.Mqtt;

/// <summary>Real brokers, with the command and with Mosquitto's clients.</summary>
public sealed class ProcessTests
{
    [Fact]
    public async Task Mosquittos_clients_log_in_over_tls_as_a_user_that_the_command_added()
    {
        string program = Programs.Find("REQUIRE_MQTT_CLIENTS", "mosquitto-clients", "mosquitto_pub");
        using var rig = new ProcessRig { Variables = { ["HARAKA_KEY"] = Keys.Admin } };
        rig.Variables["HARAKA_BROKER"] = rig.Address;
        await File.WriteAllTextAsync(
            rig.Folder["broker.json"], JsonSerializer.Serialize(new { Certificate = Certificates.Write(rig.Folder) }));
        await rig.StartBrokerAsync("--config", "broker.json", "--secret", Keys.WriteSecret(rig.Folder), "--mqtt-tls", rig.Address);
        Haraka adding = rig.Start("user", "add", "sensor", "--publish", "home/+/temp");
        Haraka choosing = rig.Start("user", "add", "hub", "--subscribe", "home.#", "--password-stdin");
        await choosing.Input.WriteAsync("k\u00f8kken 7\r\n");
        choosing.Input.Close();
        Assert.Equal((0, 0), (await adding.ExitAsync(), await choosing.ExitAsync()));
        string[] hub = ["-u", "hub", "-P", "k\u00f8kken 7", "-i", "hub", "-c", "-q", "2", "-t", "home/#"];
        string[] sensor = ["-u", "sensor", "-P", adding.Output.Single(), "-q", "2"];

        Assert.Equal("", await RunAsync("sub", [.. hub, "-E"]));
        Assert.Equal("", await RunAsync("pub", [.. sensor, "-V", "31", "-t", "home/hall/temp", "-m", "19"]));
        Assert.Contains("Not authorized", await RunAsync("pub", [.. sensor, "-V", "5", "-t", "home/hall/lock", "-m", "open"]));
        Assert.Equal("", await RunAsync("pub", [.. sensor, "-V", "5", "-t", "home/loft/temp", "-m", "21"]));
        Assert.Equal("home/hall/temp 19\nhome/loft/temp 21\n", await RunAsync("sub", [.. hub, "-v", "-C", "2"]));

        Haraka removing = rig.Start("user", "remove", "sensor");
        Assert.Equal(0, await removing.ExitAsync());
        Assert.Contains("bad user name or password", await RunAsync("pub", [.. sensor, "-t", "home/hall/temp", "-n"]));
        Haraka listing = rig.Start("user", "list");
        Assert.Equal(0, await listing.ExitAsync());
        Assert.Matches("^hub .* --subscribe 'home.#'$", Assert.Single(listing.Output[1..]));

        async Task<string> RunAsync(string verb, string[] arguments)
        {
            using Process client = Process.Start(new ProcessStartInfo(
                Path.Combine(Path.GetDirectoryName(program), $"mosquitto_{verb}"),
                ["-h", "127.0.0.1", "-p", $"{rig.Port}", "--cafile", rig.Folder["tls.crt"], .. arguments])
            { RedirectStandardOutput = true, RedirectStandardError = true });
            try
            {
                return string.Concat(
                    await Task.WhenAll(client.StandardOutput.ReadToEndAsync(), client.StandardError.ReadToEndAsync()).InTime());
            }
            finally
            {
                client.Kill();
            }
        }
    }

    [Fact]
    public async Task Qos_2_is_exactly_once_and_in_order_while_connections_drop_and_members_are_killed()
    {
        const int Count = 400;
        await using var rig = new ClusterRig { HasMqtt = true };
        await Task.WhenAll(rig.Members.Select(rig.StartAsync));
        await ClusterRig.UntilStatesAsync(rig.Members[0], "follower follower master");
        Haraka adding = rig.Processes.Start(
            "user", "add", "fleet", "--publish", "#", "--subscribe", "#", "--broker", rig.Members[0].Address, "--timeout", "100");
        Assert.True(await adding.ExitAsync() == 0, adding.Errors);
        (string, string) user = ("fleet", adding.Output.Single());
        var reader = new ClientSession("reader", 4) { User = user, Subscription = ("t/+", 2) };
        var writer = new ClientSession("writer", 5) { User = user, Window = 5 };
        int[] ports = [.. rig.Members.Select(member => member.Port)];
        await ConverseAsync(reader, ports, () => reader.IsSettled).InTime();
        foreach ((int index, string text) in ProcessRig.Numbers(0, Count).Index())
            writer.Publish($"t/{index % 9}", Encoding.UTF8.GetBytes(text), qos: 2);

        var conversing = Task.WhenAll(
            ConverseAsync(writer, ports, () => writer.IsSettled),
            ConverseAsync(reader, ports, () => reader.IsSettled && reader.Received.Count >= Count));
        foreach (int received in new[] { Count / 8, Count / 2 })
        {
            ClusterRig.Member master = await rig.MasterAsync();
            await Eventually.Until(() => reader.Received.Count >= received || conversing.IsCompleted, "messages came");
            await master.Process.KillAsync();
            await rig.StartAsync(master);
        }

        await conversing.InTime();
        Assert.Equal(ProcessRig.Numbers(0, Count), reader.Received.Select(it => Encoding.UTF8.GetString(it.Payload)));
    }

    [Fact]
    public async Task A_client_that_never_pauses_does_not_keep_another_from_being_read()
    {
        using var rig = new ProcessRig();
        await rig.StartBrokerAsync("--mqtt", rig.Address);
        using var loud = new TcpClient("127.0.0.1", rig.Port);
        await loud.Client.SendAsync(Packet.ConnectOf("loud").ToBytes());
        await loud.Client.ReceiveAsync(new byte[100]).InTime();
        byte[] burst = [.. Enumerable.Repeat(Packet.PublishOf("t", [1], 0, 0), 100_000).SelectMany(packet => packet.ToBytes())];
        var quiet = new ClientSession("quiet", 5) { Subscription = ("q", 2) };
        quiet.Publish("q", [1], qos: 2);

        Task conversing = null;
        await Eventually.Until(
            async () =>
            {
                await loud.Client.SendAsync(burst);
                conversing ??= ConverseAsync(quiet, [rig.Port], () => quiet is { IsSettled: true, Received.Count: > 0 });
                return conversing.IsCompleted;
            },
            "the quiet one was served");

        await conversing;
        Assert.Single(quiet.Received);
    }

    // Each connection is at the next member, and lasts one step longer than the one before, so that every step is some connection's last.
    private static async Task ConverseAsync(ClientSession session, int[] ports, Func<bool> isDone)
    {
        byte[] buffer = new byte[4096];
        for (int attempt = 0; !isDone(); attempt++)
        {
            using var socket = new Socket(SocketType.Stream, ProtocolType.Tcp) { NoDelay = true, LingerState = new(attempt % 2 == 0, 0) };
            List<byte> arrived = [];
            try
            {
                await socket.ConnectAsync("127.0.0.1", ports[attempt % ports.Length]);
                session.Connect(keepAlive: 0);
                for (int steps = 2 + (attempt % 61); steps > 0 && !isDone(); steps--)
                {
                    if (session.Output.TryDequeue(out Packet next))
                        await socket.SendAsync(next.ToBytes());
                    else if (Packet.Take(arrived) is { } packet)
                        session.Handle(packet);
                    else if (await socket.ReceiveAsync(buffer) is > 0 and var count)
                        arrived.AddRange(buffer.AsSpan(0, count));
                    else
                        break;
                }
            }
            catch (SocketException)
            {
                // That member is down.
            }
        }
    }
}
