using System.Globalization;
using System.Text;
using HarakaMQ.Benchmarks.Links;
using HarakaMQ.Benchmarks.Platform;
using HarakaMQ.Benchmarks.Sites;

namespace HarakaMQ.Benchmarks.Measures;

/// <summary>A site gathers readings while its link is cut, and drains them over the cellular one. Each side is killed once.</summary>
internal static class Drain
{
    private const int Readings = 20_000;
    private const int BodyBytes = 200;
    private const int Devices = 100;
    private const double GivenUpAfterSeconds = 90;

    private static ReadOnlySpan<byte> Start => "{\"seq\":"u8;

    public static async Task<Measurement> RunAsync(MeasureContext context)
    {
        Link link = Network.Add(Profile.Cellular, seed: 1);
        using Bridge bridge = context.Contender.Name switch
        {
            "haraka" => new HarakaUplink { HubHost = link.Host },
            "jetstream" => new NatsLeaf { HubHost = link.Host },
            _ => new MosquittoBridge { HubHost = link.Host },
        };
        int count = context.Scaled(Readings);
        var tally = new Tally(1 + count);
        await bridge.StartAsync(isSite: false);
        await bridge.StartAsync(isSite: true);
        await bridge.SubscribeAsync(tally.Add);
        await bridge.PublishAsync(Make(0, 1));
        await tally.UntilAsync(1);

        link.IsCut = true;
        await bridge.PublishAsync(Make(1, count));
        await Clock.DelayAsync(3);
        link.StartLosing();
        (double start, double busy, Traffic before, link.IsCut) = (Clock.Now, link.BusyUpSeconds, link.Traffic, false);
        await tally.UntilAsync(count / 3);
        await bridge.StartAsync(isSite: true);
        await tally.UntilAsync(2 * count / 3);
        await bridge.StartAsync(isSite: false);
        await tally.UntilAsync(1 + count);

        (double seconds, long bytes) = (tally.LastAt - start, (link.Traffic - before).Bytes);
        double used = (link.BusyUpSeconds - busy) / seconds;
        bridge.Kill(isSite: true);
        int lost = 1 + count - tally.Distinct;
        return context.Contender.IsOurs && lost + tally.Repeated + tally.Overtaken > 0
            ? throw new InvalidOperationException($"{lost} were lost, {tally.Repeated} repeated and {tally.Overtaken} out of order.")
            : new([count, seconds, bytes / ((double)count * BodyBytes), used, lost, tally.Repeated, bridge.SitePeakMiB]);
    }

    // Each value is drawn anew, so they compress worse than those of real sensors, which drift.
    private static IEnumerable<(string Device, byte[] Body)> Make(int first, int count)
    {
        var random = new Random(first);
        for (int number = first; number < first + count; number++)
        {
            string device = $"device{number % Devices:D4}";
            DateTime time = DateTime.UnixEpoch.AddYears(56).AddMilliseconds((100L * number) + random.Next(100));
            string json = string.Create(CultureInfo.InvariantCulture, $$"""
                {"seq":{{number}},"device":"{{device}}","time":"{{time:yyyy-MM-ddTHH:mm:ss.fffZ}}",
                "temperature":{{15 + (10 * random.NextDouble()):F2}},"humidity":{{30 + (40 * random.NextDouble()):F1}},
                "pressure":{{990 + (40 * random.NextDouble()):F1}},"battery":{{random.Next(100)}},"rssi":-{{random.Next(40, 100)}},
                "state":"ok","firmware":"2.4.1"}
                """);
            yield return (device, Encoding.UTF8.GetBytes(json.ReplaceLineEndings("").PadRight(BodyBytes)));
        }
    }

    private sealed class Tally(int count)
    {
        private readonly bool[] _seen = new bool[count];
        private int _highest;

        public int Distinct { get; private set; }

        public int Repeated { get; private set; }

        public int Overtaken { get; private set; }

        public double LastAt { get; private set; }

        public void Add(ReadOnlySpan<byte> body)
        {
            int number = int.Parse(body[Start.Length..body.IndexOf((byte)',')], CultureInfo.InvariantCulture);
            lock (_seen)
            {
                (Distinct, Repeated) = _seen[number] ? (Distinct, Repeated + 1) : (Distinct + 1, Repeated);
                Overtaken += !_seen[number] && number < _highest ? 1 : 0;
                (_seen[number], _highest, LastAt) = (true, Math.Max(_highest, number), Clock.Now);
            }
        }

        /// <summary>Also ends when the last reading has come, or none for long.</summary>
        public async Task UntilAsync(int distinct)
        {
            for (double start = Clock.Now; Distinct < distinct && !_seen[^1] && Clock.Now < Math.Max(start, LastAt) + GivenUpAfterSeconds;)
                await Clock.DelayAsync(0.02);
        }
    }
}
