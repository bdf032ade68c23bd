using System.Diagnostics;
using System.Security.Cryptography;
using HarakaMQ.Primitives;

namespace HarakaMQ.UdpTransport.Sockets;

/// <summary>The real clock and the real random, for shells to hand to logic.</summary>
internal static class SystemServices
{
    private static readonly long Origin = Stopwatch.GetTimestamp();

    public static Instant Now => new(Stopwatch.GetElapsedTime(Origin).Ticks);

    /// <summary>The date, in microseconds since 1970. It may jump.</summary>
    public static long Date() => Math.Max(1, (DateTime.UtcNow - DateTime.UnixEpoch).Ticks / TimeSpan.TicksPerMicrosecond);

    public static ulong NextRandom()
    {
        Span<byte> bytes = stackalloc byte[sizeof(ulong)];
        RandomNumberGenerator.Fill(bytes);
        return Math.Max(1, BitConverter.ToUInt64(bytes));
    }
}
