using HarakaMQ.Benchmarks.Brokers;
using HarakaMQ.Benchmarks.Links;
using HarakaMQ.Benchmarks.Loads;
using HarakaMQ.Benchmarks.Platform;

namespace HarakaMQ.Benchmarks.Measures;

/// <summary>An upload over a long, fast link, beside a bare TCP flow over one just like it.</summary>
internal static class FarLink
{
    private const int BodyBytes = 50_000;

    public static async Task<Measurement> UploadAsync(MeasureContext context)
    {
        double tcp;
        using (var flow = new TcpFlow(Network.Add(Profile.Far), "cubic"))
            tcp = await MegabytesPerSecondAsync(context, () => flow.ReceivedBytes);

        Rig rig = await context.OpenAsync(new Shape(BodyBytes), Network.Add(Profile.Far));
        var load = new SaturatingLoad(rig);
        double ours = await MegabytesPerSecondAsync(context, () => rig.Delivered * BodyBytes);
        await load.FinishAsync();
        return new([ours, tcp]);
    }

    // The first seconds are left out, while the windows open.
    private static async Task<double> MegabytesPerSecondAsync(MeasureContext context, Func<long> bytes)
    {
        await Clock.DelayAsync(3 * context.Scale);
        (double start, long before) = (Clock.Now, bytes());
        await Clock.DelayAsync(4 * context.Scale);
        return (bytes() - before) / 1e6 / (Clock.Now - start);
    }
}
