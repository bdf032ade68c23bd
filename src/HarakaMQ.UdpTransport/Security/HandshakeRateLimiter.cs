using System.Buffers.Binary;
using System.Security.Cryptography;
using HarakaMQ.Primitives;

namespace HarakaMQ.UdpTransport.Security;

/// <summary>What a listener does with the initial of a new session.</summary>
internal enum Admission
{
    /// <summary>Decrypt it, and then call <see cref="HandshakeRateLimiter.Charge"/>.</summary>
    Proceed,

    /// <summary>Send a retry: the dialer must validate its address by returning the cookie.</summary>
    Retry,

    /// <summary>Ignore it. Its dialer will send it again.</summary>
    Drop,
}

/// <summary>
/// Limits how many initials are decrypted. Up to a rate that needs no address validation, which saves a waking device a round trip.
/// Beyond it an initial needs a cookie (RFC 9000 section 8.1.2), so that a flood from forged addresses costs no memory and keeps nobody
/// out. An invalid initial with a cookie is charged only to its own source, so that a flood from real addresses shuts out just those.
/// </summary>
internal sealed class HandshakeRateLimiter(RandomSource random)
{
    public const int UnvalidatedPerSecond = 250;
    public const int WithCookiePerSecond = 1000;
    public const int PerSourcePerSecond = 500;
    public const int FailuresPerSourcePerSecond = 10;

    // Lower than the source's rate, so that one socket cannot shut out the others behind its NAT.
    private const int FailuresPerPortPerSecond = 2;

    // Sources and ports share buckets by a keyed hash, which changes with each cookie period so that no collision lasts.
    private const int SourceBuckets = 1024;
    private const int PortBuckets = 8192;
    private static readonly TimeSpan CookiePeriod = TimeSpan.FromMinutes(1);

    private readonly byte[] _key = random.NextBytes(32);
    private TokenBucket _unvalidated;
    private TokenBucket _withCookie;

    // Allocated on first use: most listeners are never busy enough to ask for a cookie.
    private SourceRates[] Sources => field ??= new SourceRates[SourceBuckets];

    private TokenBucket[] PortFailures => field ??= new TokenBucket[PortBuckets];

    /// <summary>Takes no token: <see cref="Charge"/> does, once it is known whether the initial is valid.</summary>
    /// <param name="now">The time.</param>
    /// <param name="from">Where the initial came from.</param>
    /// <param name="cookie">The cookie that it came with, or zero.</param>
    public Admission Check(Instant now, in PeerAddress from, ulong cookie)
    {
        if (_unvalidated.HasToken(now, UnvalidatedPerSecond))
            return Admission.Proceed;

        bool hasValidCookie = cookie != 0 && (cookie == CookieFor(now, from) || cookie == CookieFor(now + -CookiePeriod, from));
        if (!hasValidCookie)
            return Admission.Retry;
        if (!_withCookie.HasToken(now, WithCookiePerSecond) || !FailuresOfPort(cookie).HasToken(now, FailuresPerPortPerSecond))
            return Admission.Drop;

        ref SourceRates source = ref RatesOf(now, from);
        return source.Sessions.HasToken(now, PerSourcePerSecond) && source.Failures.HasToken(now, FailuresPerSourcePerSecond)
            ? Admission.Proceed
            : Admission.Drop;
    }

    /// <summary>Takes the tokens for an initial that <see cref="Check"/> let proceed at the same instant.</summary>
    public void Charge(Instant now, in PeerAddress from, ulong cookie, bool wasValid)
    {
        // An address that is not validated may be forged, so nothing is held against it.
        if (_unvalidated.HasToken(now, UnvalidatedPerSecond))
        {
            _unvalidated.Take(now, UnvalidatedPerSecond);
        }
        else if (wasValid)
        {
            _withCookie.Take(now, WithCookiePerSecond);
            RatesOf(now, from).Sessions.Take(now, PerSourcePerSecond);
        }
        else
        {
            RatesOf(now, from).Failures.Take(now, FailuresPerSourcePerSecond);
            FailuresOfPort(cookie).Take(now, FailuresPerPortPerSecond);
        }
    }

    public ulong CookieFor(Instant now, in PeerAddress address) => Mac(PeriodOf(now), address.AsV6, address.Port) | 1;

    private static long PeriodOf(Instant now) => now.Ticks / CookiePeriod.Ticks;

    // A source is an IPv4 address or an IPv6 /64, which is one host's. The period's complement keeps this hash apart from cookies.
    private ref SourceRates RatesOf(Instant now, in PeerAddress from) =>
        ref Sources[Mac(~PeriodOf(now), from.IsV6 ? from.Ip >> 64 : from.Ip, port: 0) % SourceBuckets];

    // A valid cookie is already a keyed hash of the address and port, with its lowest bit set.
    private ref TokenBucket FailuresOfPort(ulong cookie) => ref PortFailures[(cookie >> 1) % PortBuckets];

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

    private struct SourceRates
    {
        public TokenBucket Sessions;
        public TokenBucket Failures;
    }

    /// <summary>A bucket that holds one second's tokens, kept as the time at which it is full again.</summary>
    private struct TokenBucket
    {
        private static readonly TimeSpan Second = TimeSpan.FromSeconds(1);

        private Instant _fullAt;

        public readonly bool HasToken(Instant now, int perSecond) => FullAfterTaking(now, perSecond) - now <= Second;

        public void Take(Instant now, int perSecond)
        {
            Invariant.Assert(HasToken(now, perSecond), "A handshake is charged only to buckets that let it proceed.");
            _fullAt = FullAfterTaking(now, perSecond);
        }

        private readonly Instant FullAfterTaking(Instant now, int perSecond) => Instant.Max(_fullAt, now) + (Second / perSecond);
    }
}
