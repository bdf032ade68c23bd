using HarakaMQ.Benchmarks.Platform;

namespace HarakaMQ.Benchmarks.Loads;

/// <summary>One loop that publishes on each connection in turn, and stays a fixed number of messages ahead of the subscriber.</summary>
internal sealed class ApplicationLoad(Rig rig)
{
    private readonly int _lead = rig.Shape.Prefetch == 1 ? 2000 : rig.Shape.BodyBytes > 4096 ? 512 : 20_000;
    private long _published;

    /// <summary>Messages a second, to the last delivery and confirm.</summary>
    public async Task<double> RateAsync(double seconds)
    {
        (double start, long first) = (Clock.Now, _published);
        int batch = _lead / 16;
        while (Clock.Now < start + seconds && !rig.IsClosed)
        {
            await rig.Checkers[0].Progress.WaitForAsync(_published + batch - _lead);
            for (int sent = 0; sent < batch; sent++)
                await rig.PublishAsync((int)(_published++ % rig.Shape.Publishers));
        }

        await rig.DrainAsync();
        return (_published - first) / (Clock.Now - start);
    }
}
