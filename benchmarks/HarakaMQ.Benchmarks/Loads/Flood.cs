namespace HarakaMQ.Benchmarks.Loads;

/// <summary>
/// Publishes as fast as the messages are delivered. The publishers stay at most a round and a quarter of a second ahead of the slowest
/// subscriber, so that the figure is not that of filling a buffer, and no broker has cause to drop anything.
/// </summary>
internal sealed class Flood
{
    private const int MaxLeadBytes = 16 * 1024 * 1024;
    private const double LeadSeconds = 0.25;

    private readonly Rig _rig;
    private readonly long _count;
    private readonly int _batch;
    private long _claimed;
    private volatile bool _isStopped;

    public Flood(Rig rig, long count = int.MaxValue)
    {
        (_rig, _count, _batch) = (rig, count, rig.Shape.BodyBytes > 4096 ? 1 : 50);
        Publishing = Task.WhenAll(Enumerable.Range(0, rig.Shape.Publishers).Select(index => Task.Run(() => PublishAsync(index))));
    }

    public double StartedAt { get; } = Time.Now;

    public Task Publishing { get; }

    /// <summary>Messages a second, to the last delivery and confirm, for a fresh rig.</summary>
    public static async Task<double> RateAsync(Rig rig, double seconds, long count = int.MaxValue)
    {
        var flood = new Flood(rig, count);
        await flood.Publishing.EndsWithinAsync(seconds);
        await flood.FinishAsync();
        return rig.Published / (Time.Now - flood.StartedAt);
    }

    public async Task FinishAsync()
    {
        _isStopped = true;
        await Publishing;
        await _rig.SettleAsync();
    }

    private async Task PublishAsync(int publisher)
    {
        while (!_isStopped && !_rig.IsClosed)
        {
            long delivered = _rig.Delivered;
            double lead = Rounds.Messages + (LeadSeconds * delivered / Math.Max(LeadSeconds, Time.Now - StartedAt));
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
