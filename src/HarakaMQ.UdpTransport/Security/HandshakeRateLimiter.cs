using System.Buffers.Binary;
using System.Security.Cryptography;
using HarakaMQ.Primitives;

namespace HarakaMQ.UdpTransport.Security;

internal enum Admission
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
internal sealed class HandshakeRateLimiter(RandomSource random)
{
    public const int UnvalidatedPerSecond = 250;
    public const int WithCookiePerSecond = 1000;
    public const int PerSourcePerSecond = 500;

    public const int FailuresPerSourcePerSecond = 10;
    private const int Sources = 256;
    private static readonly TimeSpan CookiePeriod = TimeSpan.FromMinutes(1);

    private readonly byte[] _key = random.NextBytes(32);
    private readonly Pace[] _bySource = new Pace[Sources];
    private Pace _unasked;
    private Pace _withCookie;

    /// <summary>Uses up nobody's turn: <see cref="Enter"/> does, once the opening has shown its key.</summary>
    /// <param name="now">The time.</param>
    /// <param name="from">Where the opening came from.</param>
    /// <param name="cookie">The cookie that it came with, or zero.</param>
    public Admission Ask(Instant now, in PeerAddress from, ulong cookie) =>
        _unasked.Allows(now, UnvalidatedPerSecond) ? Admission.Enter
        : cookie == 0 || (cookie != CookieFor(now, from) && cookie != CookieFor(now + -CookiePeriod, from)) ? Admission.NeedsCookie
        : _withCookie.Allows(now, WithCookiePerSecond) && PaceOf(from).Allows(now, PerSourcePerSecond) ? Admission.Enter
        : Admission.Wait;

    public void Enter(Instant now, in PeerAddress from)
    {
        if (_unasked.Allows(now, UnvalidatedPerSecond))
        {
            _unasked.Take(now, UnvalidatedPerSecond);
            return;
        }

        _withCookie.Take(now, WithCookiePerSecond);
        PaceOf(from).Take(now, PerSourcePerSecond);
    }

    public ulong CookieFor(Instant now, in PeerAddress address) => Mac(now.Ticks / CookiePeriod.Ticks, address.AsV6, address.Port) | 1;

    // One IPv6 host has a whole /64.
    private ref Pace PaceOf(in PeerAddress from) => ref _bySource[Mac(period: -1, from.IsV6 ? from.Ip >> 64 : from.Ip, port: 0) % Sources];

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

        public readonly bool Allows(Instant now, int perSecond) => After(now, perSecond) - now <= TimeSpan.FromSeconds(1);

        public void Take(Instant now, int perSecond) => _paidUntil = After(now, perSecond);

        private readonly Instant After(Instant now, int perSecond) => Instant.Max(_paidUntil, now) + (TimeSpan.FromSeconds(1) / perSecond);
    }
}
