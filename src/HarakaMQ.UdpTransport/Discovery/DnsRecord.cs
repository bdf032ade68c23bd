using System.Net;

namespace HarakaMQ.UdpTransport.Discovery;

internal enum DnsType : ushort
{
    A = 1,
    Ptr = 12,
    Txt = 16,
    Srv = 33,
    Any = 255,
}

internal readonly record struct DnsQuestion(string Name, DnsType Type)
{
    public bool Asks(DnsRecord record) => (Type == record.Type || Type == DnsType.Any) && record.Is(Name);
}

/// <summary>One of the four kinds of record that DNS-SD uses (RFC 6763).</summary>
/// <param name="Name">Its labels, joined by dots.</param>
/// <param name="Type">Its kind.</param>
/// <param name="Text">The name that it points to, or its first string.</param>
/// <param name="Port">A service's.</param>
/// <param name="Address">A host's.</param>
internal sealed record DnsRecord(string Name, DnsType Type, string Text = "", ushort Port = 0, IPAddress? Address = null)
{
    public const uint DefaultSeconds = 120;

    /// <summary>How long it may be cached.</summary>
    public uint Seconds { get; init; } = DefaultSeconds;

    public bool Is(string name) => Name.Equals(name, StringComparison.OrdinalIgnoreCase);
}
