using System.Buffers.Binary;
using System.Security.Cryptography;
using HarakaMQ.UdpTransport.Packets;

namespace HarakaMQ.UdpTransport.Security;

internal enum Passage
{
    Enter,

    /// <summary>The caller must first show that it is at its address, by sending a cookie back.</summary>
    NeedsCookie,

    /// <summary>The opening is dropped, and its dialer will send it again.</summary>
    Wait,
}

/// <summary>
/// Limits how fast sessions begin. Up to a rate an opening is taken at its word, which saves a waking device a round trip. Beyond it
/// only those with a cookie get in, so that a flood from forged addresses costs no memory and keeps nobody out.
/// </summary>
internal sealed class Turnstile(RandomSource random)
{
    public const int UnaskedPerSecond = 250;
    public const int WithCookiePerSecond = 1000;
    public const int PerSourcePerSecond = 500;

    private const int Sources = 256;
    private static readonly TimeSpan CookiePeriod = TimeSpan.FromMinutes(1);

    private readonly byte[] _key = random.NextBytes(32);
    private readonly Pace[] _bySource = new Pace[Sources];
    private Pace _unasked;
    private Pace _withCookie;

    /// <param name="now">The time.</param>
    /// <param name="from">Where the opening came from.</param>
    /// <param name="cookie">The cookie that it came with, or zero.</param>
    public Passage Ask(Instant now, in PeerAddress from, ulong cookie)
    {
        if (_unasked.TryTake(now, UnaskedPerSecond))
            return Passage.Enter;
        if (cookie == 0 || (cookie != CookieFor(now, from) && cookie != CookieFor(now + -CookiePeriod, from)))
            return Passage.NeedsCookie;

        // One IPv6 host has a whole /64.
        ref Pace source = ref _bySource[Mac(period: -1, from.IsV6 ? from.Ip >> 64 : from.Ip, port: 0) % Sources];
        return source.TryTake(now, PerSourcePerSecond) && _withCookie.TryTake(now, WithCookiePerSecond) ? Passage.Enter : Passage.Wait;
    }

    public ulong CookieFor(Instant now, in PeerAddress address) => Mac(now.Ticks / CookiePeriod.Ticks, address.AsV6, address.Port) | 1;

    private ulong Mac(long period, UInt128 ip, ushort port)
    {
        var input = new WireWriter(stackalloc byte[32]);
        input.WriteUInt64((ulong)period);
        input.WriteUInt64((ulong)(ip >> 64));
        input.WriteUInt64((ulong)ip);
        input.WriteUInt16(port);
        Span<byte> mac = stackalloc byte[HMACSHA256.HashSizeInBytes];
        HMACSHA256.HashData(_key, input.Written, mac);
        return BinaryPrimitives.ReadUInt64LittleEndian(mac);
    }

    /// <summary>A rate, of which one second's worth may come at once.</summary>
    private struct Pace
    {
        private Instant _paidUntil;

        public bool TryTake(Instant now, int perSecond)
        {
            Instant next = Instant.Max(_paidUntil, now) + (TimeSpan.FromSeconds(1) / perSecond);
            if (next - now > TimeSpan.FromSeconds(1))
                return false;

            _paidUntil = next;
            return true;
        }
    }
}
