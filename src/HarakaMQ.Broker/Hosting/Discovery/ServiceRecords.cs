using System.Net;
using System.Text;
using HarakaMQ.UdpTransport.Discovery;

namespace HarakaMQ.Broker.Hosting.Discovery;

/// <summary>What a broker says of itself by DNS-SD, and which queries that answers.</summary>
/// <param name="name">The broker's name.</param>
/// <param name="tag">Makes its names unique, since every new Pi has the same. So it need not probe for them.</param>
/// <param name="services">Each listener, by its service type.</param>
internal sealed class ServiceRecords(string name, uint tag, IReadOnlyList<(string Type, IPEndPoint At)> services)
{
    private const string AllServices = "_services._dns-sd._udp.local";
    private const int MaxLabelCharacters = 50;
    private const uint PlainResolverSeconds = 10;

    private readonly string _label =
        $"{string.Concat(name.Take(MaxLabelCharacters).Select(it => char.IsAsciiLetterOrDigit(it) ? it : '-'))}-{tag:x8}";

    /// <summary>Empty if no listener is at that address.</summary>
    public DnsRecord[] At(IPAddress address)
    {
        string host = $"{_label}.local";
        string text = Encoding.UTF8.GetByteCount(ServiceTypes.NameKey + name) <= byte.MaxValue ? ServiceTypes.NameKey + name : "";
        DnsRecord[] records =
        [
            .. services
                .Where(it => ((IPAddress[])[address, IPAddress.Any, IPAddress.IPv6Any]).Contains(it.At.Address))
                .SelectMany(it => (DnsRecord[])
                [
                    new(AllServices, DnsType.Ptr, it.Type),
                    new(it.Type, DnsType.Ptr, $"{_label}.{it.Type}"),
                    new($"{_label}.{it.Type}", DnsType.Srv, host, (ushort)it.At.Port),
                    new($"{_label}.{it.Type}", DnsType.Txt, text),
                ]),
        ];
        return records is [] ? [] : [.. records, new(host, DnsType.A, Address: address)];
    }

    /// <summary>Whether it asks for a record that its sender does not know well already (RFC 6762 section 7.1).</summary>
    public static bool Answers(DnsRecord[] records, DnsMessage query) => !query.IsResponse && records.Any(
        record => query.Questions.Any(question => question.Asks(record))
            && !query.Records.Any(known => 2L * known.Seconds >= record.Seconds && known with { Seconds = record.Seconds } == record));

    /// <summary>The answer to a query that came from another port than multicast DNS has (RFC 6762 section 6.7).</summary>
    public static DnsMessage AnswerDirectly(DnsRecord[] records, DnsMessage query) => new(
        query.Id, IsResponse: true, [.. query.Questions.Where(question => records.Any(question.Asks)).Distinct().Take(records.Length)],
        [.. records.Where(record => record.Name != AllServices || query.Questions.Any(question => question.Asks(record)))
            .Select(record => record with { Seconds = PlainResolverSeconds })]);
}
