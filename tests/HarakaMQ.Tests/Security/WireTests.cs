using System.Net;
using System.Net.Sockets;
using System.Text;
using HarakaMQ.Client;
using HarakaMQ.Storage;

namespace HarakaMQ.Tests.Security;

/// <summary>What someone on the path can read, change and replay, against a real broker on loopback.</summary>
public sealed class WireTests : IAsyncLifetime
{
    private readonly EmbeddedRig _rig = new();
    private Wiretap _tap;

    public async ValueTask InitializeAsync()
    {
        await _rig.StartBrokerAsync(settings => settings.SecretFile = Keys.WriteSecret(_rig.Folder));
        _tap = new Wiretap(_rig.Port);
    }

    public async ValueTask DisposeAsync()
    {
        await _rig.DisposeAsync();
        _tap.Dispose();
    }

    [Fact]
    public async Task No_body_topic_id_or_right_can_be_read()
    {
        (_, IChannel channel) = await ConnectAsync("kitchen-sensor", _tap.Port);
        await channel.PublishAsync("private.topic", "the first message, in the initial");
        await channel.WaitForConfirmsAsync();
        Mailbox mailbox = await Mailbox.SubscribeAsync(channel, "private.*");
        await channel.PublishAsync("private.topic", string.Concat(Enumerable.Repeat("a long message ", 1000)));
        await mailbox.TakeAsync(1);

        string captured = Encoding.Latin1.GetString([.. _tap.Up.Concat(_tap.Down).SelectMany(datagram => datagram)]);
        Assert.True(captured.Length > 30_000);
        Assert.All(
            ["private", "message", "kitchen", "device-name"], word => Assert.DoesNotContain(word, captured, StringComparison.Ordinal));
    }

    [Fact]
    public async Task Changed_copies_ahead_of_every_datagram_change_nothing()
    {
        var random = new Random(1);
        _tap.Forge = datagram => [.. Enumerable.Range(0, 40).Select(count =>
        {
            byte[] changed = [.. datagram];
            lock (random)
            {
                changed[count < Math.Min(24, changed.Length)
                    ? count : random.Next(changed.Length - Crc32C.Bytes)] ^= (byte)(1 << random.Next(8));
            }

            // An initial has a checksum, which anyone can put right.
            if (datagram[0] == 0x19)
                Crc32C.Seal(changed);
            return changed;
        })];
        (_, IChannel channel) = await ConnectAsync("device", _tap.Port);
        Mailbox mailbox = await Mailbox.SubscribeAsync(channel, "private.#");

        foreach (string body in ProcessRig.Numbers(0, 20))
        {
            await channel.PublishAsync("private.topic", body);
            await channel.WaitForConfirmsAsync();
        }

        Assert.Equal(ProcessRig.Numbers(0, 20), await mailbox.TakeAsync(20));
        Assert.Single(_tap.Down.Where(datagram => datagram[0] == 0x1A).Select(Convert.ToHexString).Distinct());
    }

    [Fact]
    public async Task Replays_repeat_nothing_and_do_not_draw_a_session_away()
    {
        (_, IChannel reader) = await ConnectAsync("reader", _rig.Port);
        Mailbox mailbox = await Mailbox.SubscribeAsync(reader, "private.topic");
        foreach (string body in new[] { "first run", "second run" })
        {
            (IConnection connection, IChannel channel) = await ConnectAsync("device", _tap.Port);
            await channel.PublishAsync("private.topic", body);
            await channel.WaitForConfirmsAsync();
            await connection.DisposeAsync();
        }

        // From another address: first at the broker that has their sessions, and then at one that has forgotten them.
        using var thief = new UdpClient(new IPEndPoint(IPAddress.Parse(OperatingSystem.IsLinux() ? "127.0.0.2" : "127.0.0.1"), 0));
        Replay();
        await _rig.StopBrokerAsync();
        await _rig.StartBrokerAsync(settings => settings.SecretFile = _rig.Folder["secret"]);
        Replay();

        (_, IChannel live) = await ConnectAsync("device", _tap.Port);
        Mailbox commands = await Mailbox.SubscribeAsync(live, "private.commands");
        Replay();
        await reader.PublishAsync("private.commands", new string('x', 5000));
        await reader.PublishAsync("private.topic", "end");

        Assert.Equal(["first run", "second run", "end"], await mailbox.TakeAsync(3));
        Assert.Single(await commands.TakeAsync(1));
        for (IPEndPoint from = null; thief.Available > 0;)
            Assert.InRange(thief.Receive(ref from).Length, 0, 512);

        void Replay() => _tap.Up.ToList().ForEach(datagram => thief.Send(datagram, _tap.Broker));
    }

    private Task<(IConnection, IChannel)> ConnectAsync(string id, int port) =>
        _rig.ConnectAsync(
            id, factory => (factory.Port, factory.AccessKey) = (port, Keys.Issue("device-name", ["private.#"], ["private.#"])));
}
