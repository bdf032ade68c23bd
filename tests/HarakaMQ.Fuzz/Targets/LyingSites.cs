using HarakaMQ.Fuzz.Harness;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.UdpTransport;

namespace HarakaMQ.Fuzz.Targets;

/// <summary>A site sends its hub any frame, on the lane that the input's first byte names. The hub passes all on to another.</summary>
internal static class LyingSites
{
    public static Target[] Targets => [new("uplink-frames", IntoHub, Samples) { FixedBytes = 64 * 1024 * 1024, BytesPerByte = 4096 }];

    private static IEnumerable<byte[]> Samples()
    {
        (PackBuffer buffer, BundleWriter bundle) = (new(), new());
        byte[] replyTo = [PropertyNumbers.ReplyTo, 0xA9, .. "amq.gen-1"u8];
        bundle.Add(new Relay(1, 1, "leaf\u001fdevice", 1, 1, 1, [7, Connect().Site.Broker.State.Links.Single().Self]).Write(buffer), []);
        bundle.Add(new Envelope("a").Write(buffer), [1]);
        bundle.Add(new Envelope("b", Retain: true, ExpiresAfterMs: 5000).Write(buffer), [2]);
        bundle.Add(new Envelope("c", Names.RequestExchange, ExpiresAfterMs: -2_000_000_000_000, Properties: replyTo).Write(buffer), [3]);
        return [[(byte)Lane.Bulk, 0, .. bundle.Written], [(byte)Lane.Control, 0, .. bundle.Written]];
    }

    private static (World Hub, World Site) Connect()
    {
        var hub = new World(1);
        World[] sites = [new(1, neighbour: hub), new(1, neighbour: hub)];
        Array.ForEach(sites, site => site.LinkTo(hub, "site", ["#"], ["#"]));
        hub.RunUntil(() => sites.All(site => site.Connected is not null), "the sites were connected");
        return (hub, sites[0]);
    }

    private static bool IntoHub(byte[] input)
    {
        if (input is not [< Lanes.Count and var lane, .. var frame])
            return false;

        (World hub, World site) = Connect();
        BrokerMachine liar = site.Broker;
        liar.Run(() => liar.Core.Uplink!.Dialer.Session!.Sender((Lane)lane).Write(frame));
        hub.RunFor(TimeSpan.FromSeconds(1));
        return liar.Core.Uplink!.Problem is null;
    }
}
