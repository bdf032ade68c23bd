using HarakaMQ.Primitives;
using HarakaMQ.Storage;

namespace HarakaMQ.UdpTransport.Packets;

internal enum PacketKind : byte
{
    /// <summary>From a dialer that has not heard back yet. Carries data like any other.</summary>
    Initial = 1,

    /// <summary>From a listener, until it sees the dialer use the session id that it chose.</summary>
    HandshakeResponse = 2,

    /// <summary>Either way, once both ends know the session id.</summary>
    Data = 3,

    /// <summary>From a listener: there is no such session, so open another.</summary>
    Reset = 4,

    /// <summary>From a listener, outside any session: get in touch.</summary>
    WakeUp = 5,

    /// <summary>From a listener that is busy: send the initial again, behind this cookie (RFC 9000 section 8.1.2).</summary>
    Retry = 6,

    /// <summary>From a listener: the initial was not accepted, for a <see cref="RejectReason"/>.</summary>
    Refusal = 7,

    /// <summary>From a dialer: a cookie, followed by a whole initial.</summary>
    Cookie = 8,
}

/// <summary>Why an initial was refused. Anyone on the path could have forged it, so it is only ever reported.</summary>
internal enum RejectReason
{
    None = 0,
    KeyNeeded = 1,
    UnknownKey = 2,
    NoSecret = 3,
    OtherVersion = 4,
}

/// <summary>
/// The start of every datagram. The listener picks the session id, so a listener that restarts while a session opens can
/// never be mistaken for its earlier self, and a packet that bears the id proves that its sender heard the handshake response.
/// </summary>
/// <param name="Kind">Which of the other fields are on the wire.</param>
/// <param name="InitialId">The dialer's random id for the session. In a wake-up, the run that it is meant for.</param>
/// <param name="SessionId">The listener's random id for the session. Before there is one, a cookie or a reject reason.</param>
/// <param name="Number">Never used twice in a direction, not even for a resend.</param>
/// <param name="IsEncrypted">Only an initial, a handshake response or data can be.</param>
internal readonly record struct PacketHeader(PacketKind Kind, ulong InitialId, ulong SessionId, uint Number = 0, bool IsEncrypted = false)
{
    public const int Version = 1;
    public const int MaxDatagramBytes = 1472;

    /// <summary>The limit for a data packet on a path that has shown that it carries more. Two fill a batch.</summary>
    public const int MaxJumboBytes = 32_000;
    public const int TrailerBytes = Crc32C.Bytes;

    // Added to the kind of an encrypted packet.
    private const int EncryptedOffset = (int)PacketKind.Cookie;

    public int Length => 1 + (HasInitialId ? sizeof(ulong) : 0) + (HasSessionId ? sizeof(ulong) : 0) + (HasNumber ? sizeof(uint) : 0);

    private bool HasInitialId => Kind is not (PacketKind.Data or PacketKind.Reset or PacketKind.Cookie);

    private bool HasSessionId => Kind is not (PacketKind.Initial or PacketKind.WakeUp);

    private bool HasNumber => Kind is PacketKind.Initial or PacketKind.HandshakeResponse or PacketKind.Data;

    private bool HasChecksum => Kind != PacketKind.Cookie && (!IsEncrypted || Kind == PacketKind.Initial);

    /// <summary>False if the datagram is of another version, is not ours at all, or has a checksum and fails it.</summary>
    public static bool TryRead(ReadOnlySpan<byte> datagram, out PacketHeader header) =>
        TryPeek(datagram, out header) && (!header.HasChecksum || Crc32C.IsSealed(datagram));

    /// <summary>Reads a datagram's header without checking it, only to route it.</summary>
    public static bool TryPeek(ReadOnlySpan<byte> datagram, out PacketHeader header)
    {
        header = default;
        if (datagram.Length is <= TrailerBytes or > MaxJumboBytes || datagram[0] >> 4 != Version)
            return false;

        var reader = new WireReader(datagram[..^TrailerBytes]);
        int kind = reader.ReadByte() & 0x0F;
        bool isEncrypted = kind > EncryptedOffset;
        header = new PacketHeader((PacketKind)(isEncrypted ? kind - EncryptedOffset : kind), 0, 0, 0, isEncrypted);
        header = header with
        {
            InitialId = header.HasInitialId ? reader.ReadUInt64() : 0,
            SessionId = header.HasSessionId ? reader.ReadUInt64() : 0,
            Number = header.HasNumber ? reader.ReadUInt32() : 0,
        };
        bool fits = datagram.Length <= MaxDatagramBytes || header.Kind == PacketKind.Data;
        return fits && !reader.Failed && kind != 0 && (header.HasNumber || !header.IsEncrypted);
    }

    /// <summary>
    /// Whether this is an intact initial of a newer version. Every version keeps an initial's kinds, id and checksum where they are, so
    /// that it can be refused. One that is shorter than the refusal does not count, or forging it would amplify.
    /// </summary>
    public static bool IsNewerInitial(ReadOnlySpan<byte> datagram, out PacketHeader initial)
    {
        initial = default;
        int refusalBytes = new PacketHeader(PacketKind.Refusal, 0, 0).Length + TrailerBytes;
        if (datagram.Length < refusalBytes || datagram[0] >> 4 <= Version)
            return false;

        bool isInitial = (datagram[0] & 0x0F) is (int)PacketKind.Initial or (int)PacketKind.Initial + EncryptedOffset;
        if (!isInitial || !Crc32C.IsSealed(datagram))
            return false;

        initial = new PacketHeader(PacketKind.Initial, new WireReader(datagram[1..]).ReadUInt64(), 0);
        return true;
    }

    public void Write(ref WireWriter writer)
    {
        writer.WriteByte((byte)((Version << 4) | ((int)Kind + (IsEncrypted ? EncryptedOffset : 0))));
        if (HasInitialId)
            writer.WriteUInt64(InitialId);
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
        Crc32C.Seal(destination[..(Length + TrailerBytes)]);
        return Length + TrailerBytes;
    }
}
