using HarakaMQ.Benchmarks.Platform;

namespace HarakaMQ.Benchmarks.Loads;

/// <summary>
/// Publishes as fast as the messages are delivered. The publishers stay at most a round and a quarter of a second ahead of the slowest
/// subscriber, so that the figure is not that of filling a buffer, and no broker has cause to drop anything.
/// </summary>
internal sealed class SaturatingLoad
{
    private const int MaxLeadBytes = 16 * 1024 * 1024;
    private const double LeadSeconds = 0.25;

    private readonly Rig _rig;
    private readonly long _count;
    private readonly int _batch;
    private long _claimed;
    private volatile bool _isStopped;

    public SaturatingLoad(Rig rig, long count = int.MaxValue)
    {
        _rig = rig;
        _count = count;
        _batch = rig.Shape.BodyBytes > 4096 ? 1 : 50;
        Publishing = Task.WhenAll(Enumerable.Range(0, rig.Shape.Publishers).Select(index => Task.Run(() => PublishAsync(index))));
    }

    public double StartedAt { get; } = Clock.Now;

    public Task Publishing { get; }

    /// <summary>Messages a second, to the last delivery and confirm, for a fresh rig.</summary>
    public static async Task<double> RateAsync(Rig rig, double seconds, long count = int.MaxValue)
    {
        var load = new SaturatingLoad(rig, count);
        await load.Publishing.EndsWithinAsync(seconds);
        await load.FinishAsync();
        return rig.Published / (Clock.Now - load.StartedAt);
    }

    public async Task FinishAsync()
    {
        _isStopped = true;
        await Publishing;
        await _rig.DrainAsync();
    }

    private async Task PublishAsync(int publisher)
    {
        while (!_isStopped && !_rig.IsClosed)
        {
            long delivered = _rig.Delivered;
            double lead = Rounds.Messages + (LeadSeconds * delivered / Math.Max(LeadSeconds, Clock.Now - StartedAt));
            if (Volatile.Read(ref _claimed) - delivered > Math.Min(lead, MaxLeadBytes / _rig.Shape.BodyBytes))
            {
                await Task.Delay(_rig.Shape.Publishers == 1 ? 1 : 10);
                continue;
            }

            if (Interlocked.Add(ref _claimed, _batch) > _count)
                return;
            for (int sent = 0; sent < _batch; sent++)
                await _rig.PublishAsync(publisher);

            // A publish that never has to wait would keep the thread from the other publishers.
            if (_rig.Shape.Publishers > 1)
                await Task.Yield();
        }
    }
}
