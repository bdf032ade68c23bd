using HarakaMQ.Client.Core;
using HarakaMQ.Client.Core.GuaranteedDelivery;
using HarakaMQ.Fuzz.Harness;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Packets;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Fuzz.Targets;

/// <summary>A whole broker and a whole client, because what is well-formed can still be absurd to the code behind the parser.</summary>
internal static class Endpoints
{
    private const int AsNote = Lanes.Count;

    public static Target[] Targets =>
    [
        new("broker", IntoBroker, () => [.. Enum.GetValues<StreamKind>().Select(CommandsIn)]) { FixedBytes = 8 * 1024 * 1024 },
        new("client", IntoClient, () => [BrokerWords()]) { FixedBytes = 1024 * 1024 },
    ];

    private static byte[] CommandsIn(StreamKind stream) => Step.Join(Commands.Heads().Select(head => new Step((int)stream, head)));

    private static byte[] BrokerWords() => Step.Join(
    [
        new(AsNote, SessionMessages.Note()), new((int)Lane.Bulk, SessionMessages.Delivery()),
        new((int)Lane.Control, SessionMessages.Tentative()),
        .. SessionMessages.Messages().Select(message => new Step((int)Lane.Urgent, message)),
    ]);

    // A command that stops the broker is in its log, and so would stop every later start too.
    private static bool IntoBroker(byte[] input)
    {
        var world = new World(1);
        var device = new Device(world, "device");
        device.Start();
        foreach ((int action, byte[] head) in Step.Split(input))
        {
            OutboxStream stream = action % 2 == (int)StreamKind.Control ? device.Core.Outbox.Control : device.Core.Outbox.Publishes;
            device.Run(() => stream.Save(head, Command.KindOf(head) == CommandKind.Publish ? "body"u8 : default));
            world.RunFor(TimeSpan.FromMilliseconds(50));
        }

        world.RunUntil(() => device.IsSettled, "every command was carried out or refused");
        world.Broker.Kill();
        world.Broker.Start();
        return world.Broker.State.Clients.Count + device.Results.Count > 0;
    }

    private static bool IntoClient(byte[] input)
    {
        var random = new SeededRandom(1);
        using var outbox = new Outbox(new Disk(random), "outbox", "device", () => 7);
        var client = new ClientCore(outbox, [OneAddress.Name], null, new OneAddress(), random.NextId, true, TimeSpan.FromSeconds(20));
        var broker = new Listener(random.NextId, null, _ => new Deaf());
        PrefetchBuffer inbox = client.Consumers.OpenSubscription("#");
        client.Commands.Publish(new Envelope("a", "x", Mandatory: true), "body"u8);
        byte[] room = new byte[PacketHeader.MaxDatagramBytes];
        Instant now = default;
        int taken = 0;

        Exchange();
        foreach ((int action, byte[] bytes) in Step.Split(input))
        {
            Session session = broker.Sessions.Last();
            if (action % (AsNote + 1) is var lane and not AsNote)
                session.Sender((Lane)lane).Write(bytes);
            else
                session.SetStatus(bytes.AsSpan(0, Math.Min(bytes.Length, Session.MaxStatusBytes)));
            broker.Wake(session);
            Exchange();
            for (; taken < 100 && client.Consumers.TryTake(inbox, now, out Delivered delivered); taken++)
                client.Consumers.Settle(inbox, delivered.Receipt, Disposition.Acknowledge);
        }

        return taken > 0;

        void Exchange()
        {
            now += TimeSpan.FromMilliseconds(20);
            while (broker.PollTransmit(now, room, out _, out int written))
                client.HandleDatagram(now, OneAddress.Address, room.AsSpan(0, written));
            client.Advance(now);
            while (client.PollTransmit(now, room, out _, out int written))
                broker.HandleDatagram(now, OneAddress.Address, room.AsSpan(0, written));
        }
    }
}
