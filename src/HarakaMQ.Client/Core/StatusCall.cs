using HarakaMQ.Protocol;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Client.Core;

/// <summary>Asks a broker for its status. It has no outbox and says no hello, so it leaves no trace at either end.</summary>
internal sealed class StatusCall(RandomSource random) : IEndpoint
{
    private readonly PackBuffer _buffer = new();

    public Dialer Dialer { get; } = new(random, nudgeToken: 0);

    public string? Json { get; private set; }

    public Instant NextDeadline => Dialer.NextDeadline;

    public void HandleDatagram(Instant now, in PeerAddress from, ReadOnlySpan<byte> datagram) => Dialer.HandleDatagram(now, from, datagram);

    public void Advance(Instant now)
    {
        Dialer.HandleTimeout(now);
        if (Dialer.TryOpen(now, wanted: Json is null))
            Dialer.Session!.Sender(Lane.Urgent).Write(new StatusRequest().Write(_buffer));
        if (Dialer.Session is not { } session)
            return;

        if (Json is null && session.Receiver(Lane.Urgent).TryPeek(out ReadOnlySpan<byte> bytes))
        {
            Json = (SessionMessage.Read(_buffer, bytes) as StatusReply)?.Json;
            session.Receiver(Lane.Urgent).Consume();
        }

        session.AwaitsNote = Json is null;
    }

    public bool PollTransmit(Instant now, Span<byte> destination, out PeerAddress to, out int written) =>
        Dialer.PollTransmit(now, destination, out to, out written);

    public IDiskJob? PollDiskJob(Instant now) => null;
}
