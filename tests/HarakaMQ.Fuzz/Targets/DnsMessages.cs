using System.Net;
using HarakaMQ.Broker.Hosting.Discovery;
using HarakaMQ.Client;
using HarakaMQ.Fuzz.Harness;
using HarakaMQ.UdpTransport.Discovery;

namespace HarakaMQ.Fuzz.Targets;

/// <summary>What anyone on the local network can send to an advertised broker, or to a client that looks for one.</summary>
internal static class DnsMessages
{
    private static readonly DnsRecord[] Records =
        new ServiceRecords("pi", tag: 1, [(ServiceTypes.Native, new IPEndPoint(IPAddress.Any, 11100))]).At(IPAddress.Loopback);

    public static Target[] Targets =>
    [
        new("dns", Read, () =>
        [
            new DnsMessage(1, IsResponse: false, [new DnsQuestion(ServiceTypes.Native, DnsType.Ptr)], []).Write(),
            new DnsMessage(0, IsResponse: true, [], Records).Write(),
        ]),
    ];

    private static bool Read(byte[] input)
    {
        if (DnsReader.Read(input) is not { } message)
            return false;

        Target.Require(BrokerDiscovery.ReadBrokers(message).Count() <= message.Records.Length, "A record names several brokers.");
        if (ServiceRecords.Answers(Records, message))
            Target.Require(DnsReader.Read(ServiceRecords.AnswerDirectly(Records, message).Write()) is not null, "An answer is malformed.");
        return true;
    }
}
