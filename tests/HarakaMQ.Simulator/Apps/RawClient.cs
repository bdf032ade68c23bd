using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Simulator.Apps;

/// <summary>A dishonest client: it has the real transport and a real key, and writes whatever it likes on the lanes.</summary>
internal sealed class RawClient(Network network, string name) : Device(network, name), IEndpoint
{
    public const ulong FirstRun = 7;

    private readonly PackBuffer _buffer = new();
    private Dialer _dialer = null!;
    private long _attempt;

    /// <summary>Every result that it was sent. It never says that it has read one.</summary>
    public List<CommandResult> Replies { get; } = [];

    /// <summary>Whether it takes results off their lane. If not, the broker can send only one window of them.</summary>
    public bool Reads { get; init; } = true;

    public SessionStatus Status { get; private set; }

    public Session? Session => _dialer.Session;

    public override bool IsSettled => true;

    public Instant NextDeadline => _dialer.NextDeadline;

    /// <summary>One series of commands without bodies.</summary>
    public static byte[] Series(ReadOnlySpan<byte> head, int count)
    {
        var bytes = new System.Buffers.ArrayBufferWriter<byte>();
        BundleWriter.WriteWithoutBodies(bytes, head, count);
        return [.. bytes.WrittenSpan];
    }

    public static byte[] Message(BundleHeader header, ReadOnlySpan<byte> bundle)
    {
        var writer = new WireWriter(stackalloc byte[BundleHeader.MaxBytes]);
        header.Write(ref writer);
        return [.. writer.Written, .. bundle];
    }

    /// <summary>Writes one message, on a new session with a good hello if the last was closed.</summary>
    public void Write(Lane lane, byte[] message) => Run(() =>
    {
        if (_dialer.TryOpen(Now, wanted: true))
        {
            var hello = new Hello(Name, FirstRun, 0, ++_attempt, 60, false, 0, 0) { Features = Features };
            Session!.Sender(Lane.Urgent).Write(hello.Write(_buffer));
        }

        Session?.Sender(lane).Write(message);
    });

    public void MoveTo(BrokerMachine broker) => _dialer.Plan.Names = [broker.Host];

    public void Disconnect() => Run(_dialer.Close);

    public void HandleDatagram(Instant now, in PeerAddress from, ReadOnlySpan<byte> datagram) =>
        _dialer.HandleDatagram(now, from, datagram);

    public void Advance(Instant now)
    {
        _dialer.HandleTimeout(now);
        _dialer.TryOpen(now, wanted: false);
        if (Session is not { } session)
            return;

        LaneReceiver lane = session.Receiver(Lane.Urgent);
        for (; Reads && lane.TryPeek(out ReadOnlySpan<byte> bytes); lane.Consume())
        {
            if (SessionMessage.Read(_buffer, bytes) is ResultMessage message)
                Replies.Add(message.Result);
        }

        Status = SessionStatus.Read(_buffer, session.PeerStatus);
    }

    public bool PollTransmit(Instant now, Span<byte> destination, out PeerAddress to, out int written) =>
        _dialer.PollTransmit(now, destination, out to, out written);

    public IDiskJob? PollDiskJob(Instant now) => null;

    protected override IEndpoint Boot()
    {
        _dialer = new Dialer(Network.Random.NextId, Network, Key is null ? [] : [Key.Credential]);
        _dialer.Plan.Names = Given;
        return this;
    }

    protected override void Pumped()
    {
    }
}
