using HarakaMQ.Primitives;
using HarakaMQ.Storage;

namespace HarakaMQ.UdpTransport;

/// <summary>
/// A client's or a broker's whole logic, as sockets and the simulator drive it. Single-threaded: after any input, and at
/// the deadline, call <see cref="Advance"/>, poll datagrams and then disk jobs until empty, and rearm the timer.
/// </summary>
internal interface IEndpoint
{
    Instant NextDeadline { get; }

    void HandleDatagram(Instant now, in PeerAddress from, ReadOnlySpan<byte> datagram);

    void Advance(Instant now);

    /// <summary>Writes the next datagram to <paramref name="destination"/>, which has room for the largest.</summary>
    bool PollTransmit(Instant now, Span<byte> destination, out PeerAddress to, out int written);

    IDiskJob? PollDiskJob(Instant now);
}
