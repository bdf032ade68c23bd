using HarakaMQ.Primitives;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport.Packets;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.Fuzz.Harness;

/// <summary>The other end of a session, which has its ids and keys. It gets any bytes past the checks that would stop a fuzzer.</summary>
internal sealed class Counterpart(bool dials, Secret? secret, RandomSource random)
{
    private const int MaxPayloadBytes = 1300;

    private readonly byte[] _room = new byte[PacketHeader.MaxDatagramBytes];
    private PacketHeader _header = new(dials ? PacketKind.Initial : PacketKind.HandshakeResponse, 1, dials ? 0u : 2, 0, secret is not null);
    private NoiseChannel? _noise;

    public void Hear(ReadOnlySpan<byte> datagram)
    {
        Target.Require(PacketHeader.TryRead(datagram, out PacketHeader heard), "It sent a datagram that it could not read itself.");
        if (dials && heard.Kind == PacketKind.HandshakeResponse && _noise?.TryOpen(heard, datagram, _room, out _) != false)
        {
            _header = _header with { Kind = PacketKind.Data, SessionId = heard.SessionId };
        }
        else if (!dials && heard.Kind == PacketKind.Initial && heard.InitialId != _header.InitialId)
        {
            _header = _header with { Kind = PacketKind.HandshakeResponse, InitialId = heard.InitialId, Number = 0 };
            _noise = secret is null ? null : NoiseChannel.TryAccept(heard, datagram, new Keyring([secret]), random, _room, out _)?.Channel;
        }
    }

    /// <summary>The session's next packet, with these bytes as its frames. Empty if the handshake allows none now.</summary>
    public byte[] Packet(ReadOnlySpan<byte> payload)
    {
        _noise ??= dials && secret is not null ? NoiseChannel.Dial(_header, secret.ForBrokers, random) : null;
        if (_noise?.AwaitsResponse == true)
            return [];

        var writer = new WireWriter(_room);
        _header.Write(ref writer);
        writer.Reserve(_noise?.LeadBytes ?? 0);
        writer.WriteBytes(payload[..Math.Min(payload.Length, MaxPayloadBytes)]);
        writer.Reserve(_noise?.TrailBytes ?? PacketHeader.TrailerBytes);
        if (_noise is null)
            Crc32C.Seal(writer.Written);
        else
            _noise.Seal(_header, writer.Written);
        _header = _header with { Kind = dials ? _header.Kind : PacketKind.Data, Number = _header.Number + 1 };
        return [.. writer.Written];
    }

    /// <summary>A datagram with the session's ids and a good checksum, whose kind is the first of the bytes.</summary>
    public byte[] Forgery(ReadOnlySpan<byte> bytes)
    {
        var writer = new WireWriter(_room);
        (_header with { Kind = (PacketKind)(1 + (bytes is [var kind, ..] ? kind % 8 : 0)) }).Write(ref writer);
        _room[0] = (byte)((PacketHeader.Version << 4) | (bytes is [var first, ..] ? (1 + first) % 16 : 1));
        return Sealed([.. writer.Written, .. bytes[Math.Min(1, bytes.Length)..]]);
    }

    public static byte[] Sealed(ReadOnlySpan<byte> bytes)
    {
        byte[] block = [.. bytes, 0, 0, 0, 0];
        Crc32C.Seal(block);
        return block;
    }
}
