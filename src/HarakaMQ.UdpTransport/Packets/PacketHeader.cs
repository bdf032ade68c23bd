using HarakaMQ.Storage;

namespace HarakaMQ.UdpTransport.Packets;

internal enum PacketKind : byte
{
    /// <summary>From a dialer that has not heard back yet. Carries data like any other.</summary>
    Opening = 1,

    /// <summary>From a listener, until it sees the dialer use the session id that it chose.</summary>
    Answer = 2,

    /// <summary>Either way, once both ends know the session id.</summary>
    Data = 3,

    /// <summary>From a listener: there is no such session, so open another.</summary>
    Reset = 4,

    /// <summary>From a listener, outside any session: get in touch.</summary>
    Nudge = 5,
}

/// <summary>
/// The start of every datagram. The listener picks the session id, so a listener that restarts while a session opens can
/// never be mistaken for its earlier self, and a packet that bears the id proves that its sender heard the answer.
/// </summary>
/// <param name="Kind">Which of the other fields are on the wire.</param>
/// <param name="OpeningId">The dialer's random name for the session. In a nudge, the run that it is meant for.</param>
/// <param name="SessionId">The listener's random name for the session.</param>
/// <param name="Number">Never used twice in a direction, not even for a resend.</param>
internal readonly record struct PacketHeader(PacketKind Kind, ulong OpeningId, ulong SessionId, uint Number = 0)
{
    public const int Version = 1;
    public const int MaxDatagramBytes = 1472;
    public const int TrailerBytes = Crc32C.Bytes;

    private bool HasOpeningId => Kind is PacketKind.Opening or PacketKind.Answer or PacketKind.Nudge;

    private bool HasSessionId => Kind is PacketKind.Answer or PacketKind.Data or PacketKind.Reset;

    private bool HasNumber => Kind is PacketKind.Opening or PacketKind.Answer or PacketKind.Data;

    /// <summary>False if the datagram is corrupt, of another version, or not ours at all.</summary>
    public static bool TryOpen(ReadOnlySpan<byte> datagram, out PacketHeader header, out ReadOnlySpan<byte> payload)
    {
        header = default;
        payload = default;
        return Crc32C.IsSealed(datagram) && TryPeek(datagram, out header, out payload);
    }

    /// <summary>Reads a datagram without checking it, only to find out who should.</summary>
    public static bool TryPeek(ReadOnlySpan<byte> datagram, out PacketHeader header, out ReadOnlySpan<byte> payload)
    {
        header = default;
        payload = default;
        if (datagram.Length is <= TrailerBytes or > MaxDatagramBytes || datagram[0] >> 4 != Version)
            return false;

        var reader = new WireReader(datagram[..^TrailerBytes]);
        header = new PacketHeader((PacketKind)(reader.ReadByte() & 0x0F), 0, 0);
        header = header with
        {
            OpeningId = header.HasOpeningId ? reader.ReadUInt64() : 0,
            SessionId = header.HasSessionId ? reader.ReadUInt64() : 0,
            Number = header.HasNumber ? reader.ReadUInt32() : 0,
        };
        payload = reader.Rest;
        return !reader.Failed && header.Kind is >= PacketKind.Opening and <= PacketKind.Nudge;
    }

    /// <summary>Adds the integrity check after <paramref name="length"/> bytes and returns the datagram's length.</summary>
    public static int Seal(Span<byte> destination, int length)
    {
        Crc32C.Seal(destination[..(length + TrailerBytes)]);
        return length + TrailerBytes;
    }

    public void Write(ref WireWriter writer)
    {
        writer.WriteByte((byte)((Version << 4) | (int)Kind));
        if (HasOpeningId)
            writer.WriteUInt64(OpeningId);
        if (HasSessionId)
            writer.WriteUInt64(SessionId);
        if (HasNumber)
            writer.WriteUInt32(Number);
    }

    /// <summary>Writes a datagram that is this header alone, and returns its length.</summary>
    public int WriteAlone(Span<byte> destination)
    {
        var writer = new WireWriter(destination);
        Write(ref writer);
        return Seal(destination, writer.Length);
    }
}
