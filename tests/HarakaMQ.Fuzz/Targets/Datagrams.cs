using HarakaMQ.Fuzz.Harness;
using HarakaMQ.Primitives;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Packets;
using HarakaMQ.UdpTransport.Security;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Fuzz.Targets;

/// <summary>Sequences of datagrams, into either end of a session that has data of its own in flight.</summary>
internal static class Datagrams
{
    // The low two bits of a step's action say how its bytes are sent, the next from where, and the rest how much later.
    private const int AsFrames = 0;
    private const int AsForgery = 1;
    private const int WithChecksum = 2;
    private const int FromElsewhere = 4;
    private const int Later = 8;

    public static IEnumerable<Target> Targets =>
        from name in new[] { "listener", "dialer" }
        from isEncrypted in new[] { false, true }
        select new Target(isEncrypted ? $"{name}-encrypted" : name, input => Play(input, name == "listener", isEncrypted), Samples)
        {
            // A chunk may lie anywhere in the window of its lane, whose buffer doubles to hold it.
            FixedBytes = Lanes.Count * 5 * Lanes.WindowBytes,
        };

    private static bool Play(byte[] input, bool intoListener, bool isEncrypted)
    {
        RandomSource random = new SeededRandom(1).NextId;
        Secret? secret = isEncrypted ? Secret.Create(random) : null;
        var other = new Counterpart(dials: intoListener, secret, random);
        Echo? echo = null;
        var listener = new Listener(random, secret is null ? null : new Keyring([secret]), session => echo = new Echo(session));
        var dialer = new Dialer(random, new OneAddress(), secret is null ? [] : [secret.ForBrokers]);
        dialer.Plan.Names = [OneAddress.Name];
        byte[] room = new byte[PacketHeader.MaxDatagramBytes];
        Instant now = default;

        Pump();
        foreach ((int action, byte[] bytes) in Step.Split(input))
        {
            now += TimeSpan.FromMilliseconds(Math.Pow(action / Later, 3));
            byte[] datagram = (action % FromElsewhere) switch
            {
                AsFrames => other.Packet(bytes),
                AsForgery => other.Forgery(bytes),
                WithChecksum => Counterpart.Sealed(bytes),
                _ => bytes,
            };
            PeerAddress from = (action & FromElsewhere) == 0 ? OneAddress.Address : OneAddress.Address with { Ip = 2 };
            if (intoListener)
                listener.HandleDatagram(now, from, datagram);
            else
                dialer.HandleDatagram(now, from, datagram);
            Pump();
        }

        return echo?.Messages > 1;

        void Pump()
        {
            listener.Advance(now);
            dialer.HandleTimeout(now);
            if (dialer.TryOpen(now, wanted: !intoListener))
                echo = new Echo(dialer.Session!);
            if (dialer.Session is not null)
                echo!.Receive(now);
            for (int sent = 0; listener.PollTransmit(now, room, out _, out int n) || dialer.PollTransmit(now, room, out _, out n); sent++)
            {
                Target.Require(sent < 1000, "It sends without end.");
                if (room[0] % 16 != (int)PacketKind.Cookie)
                    other.Hear(room.AsSpan(0, n));
            }
        }
    }

    private static IEnumerable<byte[]> Samples()
    {
        Step first = new(AsFrames, [(byte)AckPolicy.Immediate, Frame.Tag(FrameType.Chunk), 0, 3, 0, 2, 7, 7]);
        Step second = new(
            Later, [(byte)AckPolicy.EndOfBurst, Frame.Tag(FrameType.Chunk, 2), 0, 2, 0, 1, 7, Frame.Tag(FrameType.Ack), 3, 9, 1, 1]);
        yield return Step.Join(first, second);
        yield return Step.Join(
            first,
            second,
            new(Later,
                [(byte)AckPolicy.Delayed, Frame.Tag(FrameType.Chunk, 1), 0x80, 1, 1, 0, 7,
                    Frame.Tag(FrameType.Credit, 2), 0x80, 0x80, 0x40]),
            new(9 * Later,
                [0, Frame.Tag(FrameType.Ack), 5, 0, 3, 1, 1, 1, Frame.Tag(FrameType.Status), 1, 7, Frame.Tag(FrameType.Clock), 9]),
            new(FromElsewhere,
                [0, Frame.Tag(FrameType.PathChallenge), .. "12345678"u8, Frame.Tag(FrameType.PathResponse), .. "12345678"u8, 0, 0]));
        yield return Step.Join(
            first,
            new(AsForgery, [(int)PacketKind.Retry - 1]),
            second,
            new(AsForgery, [(int)PacketKind.WakeUp - 1]),
            new(AsForgery, [(int)PacketKind.Refusal - 1]),
            new(WithChecksum, [0x19, .. "opening!"u8, 0, 0, 0, 0, 5, 0, .. new byte[60]]),
            new(AsForgery, [(int)PacketKind.Cookie - 1, 0x11, .. new byte[16]]));
    }

    private sealed class Echo : ISessionHandler
    {
        private readonly Session _session;

        public Echo(Session session) => (_session = session).Sender(Lane.Bulk).Write(new byte[8000]);

        public int Messages { get; private set; }

        public void Send(Instant now)
        {
        }

        public void Receive(Instant now)
        {
            for (Lane lane = 0; lane <= Lane.Bulk; lane++)
            {
                for (LaneReceiver from = _session.Receiver(lane); from.TryPeek(out ReadOnlySpan<byte> message); from.Consume(), Messages++)
                    _session.Sender(lane).Write(message);
            }
        }

        public void HandleClosed()
        {
        }
    }
}
