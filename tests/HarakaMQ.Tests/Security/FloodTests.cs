using System.Net;
using System.Text.Json;
using HarakaMQ.Client;
using HarakaMQ.Client.Runtime;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Packets;
using HarakaMQ.UdpTransport.Security;
using HarakaMQ.UdpTransport.Sessions;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Tests.Security;

/// <summary>First packets that lead nowhere must cost the broker little, and whoever owns their source address less.</summary>
public sealed class FloodTests
{
    [Theory]
    [InlineData(false)]
    [InlineData(true)]
    public async Task A_million_on_loopback_leave_the_tables_bounded_and_a_connected_client_served(bool isEncrypted)
    {
        await using var rig = new EmbeddedRig();
        await rig.StartBrokerAsync(settings => settings.SecretFile = isEncrypted ? Keys.WriteSecret(rig.Folder) : null);
        AccessKey key = isEncrypted ? AccessKey.Parse(Keys.Admin) : null;
        (_, IChannel channel) = await rig.ConnectAsync("device", factory => factory.AccessKey = key?.Reveal());
        Mailbox mailbox = await Mailbox.SubscribeAsync(channel, "t");
        using UdpSocket flooder = UdpSocket.Bind(new IPEndPoint(IPAddress.Loopback, 0));
        var broker = PeerAddress.From(new IPEndPoint(IPAddress.Loopback, rig.Port));
        using IEnumerator<byte[]> flood = FirstPackets(key, distinct: 3000).GetEnumerator();
        (long sent, long drawn, byte[] buffer) = (0, 0, new byte[ushort.MaxValue]);

        // A confirm after each thousand shows that the client is served, and that the broker has read them.
        foreach (string body in ProcessRig.Numbers(0, 1000))
        {
            for (int count = 0; count < 1000 && flood.MoveNext(); count++, sent += flood.Current.Length)
                flooder.Send(flood.Current, flood.Current.Length, broker);
            await channel.PublishAsync("t", body);
            await channel.WaitForConfirmsAsync();
            while (flooder.Receive(buffer, wait: false, out _, out _) is > 0 and var length)
                drawn += length;
        }

        Assert.Equal(ProcessRig.Numbers(0, 1000), await mailbox.TakeAsync(1000));
        Assert.InRange(drawn, 1, PathValidator.AmplificationFactor * sent);
        AdminReply status = await AdminQuery.AskAsync(new StatusRequest(), [new("127.0.0.1", rig.Port)], key, Eventually.Limit, default);
        Assert.InRange(JsonElement.Parse(status.Text).GetProperty("sessions").GetInt32(), 2, SessionTable.MaxUnconfirmed + 2);
        Assert.Equal(1, JsonElement.Parse(status.Text).GetProperty("clients").GetInt32());
    }

    [Theory]
    [InlineData(false)]
    [InlineData(true)]
    public void No_forged_address_is_sent_more_than_three_times_its_bytes_and_a_new_client_gets_in_by_cookie(bool isEncrypted)
    {
        var world = new World(1, isEncrypted: isEncrypted);
        Subscriber subscriber = world.Subscribe("#");
        Dictionary<PeerAddress, long> allowed = [];
        world.Broker.Sent = (to, datagram) =>
            Assert.True(!allowed.ContainsKey(to) || (allowed[to] -= datagram.Length) >= 0, $"{to} was sent too much.");
        long cookies = 0;
        Publisher[] publishers = [.. Enumerable.Range(0, 10).Select(_ => world.AddPublisher(it => it.Mangle = datagram =>
        {
            cookies += datagram[0] == 0x18 ? 1 : 0;
            return datagram;
        }))];

        // Invalid initials take their share of the handshake rate, so the table fills only if every good one is new.
        AccessKey key = isEncrypted ? world.Issue("flooder", [], []) : null;
        foreach ((int count, byte[] packet) in FirstPackets(key, distinct: 20_000).Take(60_000).Index())
        {
            var forged = new PeerAddress((uint)(0x0B000000 + count), 1, IsV6: false);
            allowed[forged] = PathValidator.AmplificationFactor * packet.Length;
            world.Broker.Receive(forged, packet);
            world.RunFor(TimeSpan.FromMicroseconds(200));
            if (count == 30_000)
                Array.ForEach(publishers, publisher => publisher.Publish("t"));
        }

        Assert.Equal(publishers.Length, subscriber.Received.Count);
        Assert.True(cookies > 0);
        Assert.InRange(
            world.Broker.Listener.SessionCount, SessionTable.MaxUnconfirmed, SessionTable.MaxUnconfirmed + world.Devices.Count);
        world.RunFor(TimeSpan.FromMinutes(2));
    }

    [Fact]
    public void A_client_with_a_key_cannot_turn_its_backlog_on_another_address()
    {
        var world = new World(1, isEncrypted: true);
        Subscriber subscriber = world.Subscribe("#");
        var victim = new PeerAddress(0x0B000001, 53, IsV6: false);
        (long claimed, long drawn) = (0, 0);
        world.Broker.Sent = (to, datagram) => drawn += to == victim ? datagram.Length : 0;
        subscriber.Mangle = datagram =>
        {
            claimed += datagram.Length;
            world.Clock.After(TimeSpan.Zero, () => world.Broker.Receive(victim, datagram));
            return [];
        };
        world.RunUntil(() => claimed > 0, "the session had moved");
        world.RunFor(TimeSpan.FromMilliseconds(10));

        world.AddPublisher().Publish("t", bodyBytes: 1000, count: 1000);
        world.RunFor(TimeSpan.FromMinutes(5));

        Assert.InRange(drawn, 1, PathValidator.AmplificationFactor * claimed);
    }

    /// <summary>In turn: noise, a good initial that is never followed up, and a copy of one under another id.</summary>
    private static IEnumerable<byte[]> FirstPackets(AccessKey key, int distinct)
    {
        var random = new SeededRandom(1);
        byte[][] initials = [.. Enumerable.Range(0, distinct).Select(number => Initial(key, random, $"flooder-{number}"))];
        for (int count = 0; ; count++)
        {
            byte[] noise = new byte[random.Next(1, 200)];
            random.NextBytes(noise);
            noise[0] = (byte)(0x10 | random.Next(16));
            yield return noise;
            yield return initials[count % initials.Length];
            byte[] copy = [.. random.Pick(initials)];
            random.NextBytes(copy.AsSpan(1, 8));
            Crc32C.Seal(copy);
            yield return copy;
        }
    }

    private static byte[] Initial(AccessKey key, SeededRandom random, string id)
    {
        var header = new PacketHeader(PacketKind.Initial, random.NextId(), 0, IsEncrypted: key is not null);
        var session = new Session(default, header, default, key is null ? null : NoiseChannel.Dial(header, key.Credential, random.NextId));
        session.Sender(Lane.Urgent).Write(new Hello(id, random.NextId(), 0, 1, 60, false, 0, 0).Write(new PackBuffer()));
        byte[] datagram = new byte[PacketHeader.MaxDatagramBytes];
        Assert.True(session.PollTransmit(default, datagram, out int written));
        return datagram[..written];
    }
}
