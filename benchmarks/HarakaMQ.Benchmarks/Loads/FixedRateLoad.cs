using HarakaMQ.Benchmarks.Platform;

namespace HarakaMQ.Benchmarks.Loads;

/// <summary>200 messages a second to a fresh rig, on a schedule that does not wait for deliveries.</summary>
internal sealed class FixedRateLoad
{
    private const double IntervalSeconds = 0.005;

    private readonly Rig _rig;
    private readonly double[] _sentAt;
    private readonly double[] _arrivedAt;

    public FixedRateLoad(Rig rig, double seconds)
    {
        int count = (int)(seconds / IntervalSeconds);
        _rig = rig;
        _sentAt = new double[count];
        _arrivedAt = new double[count];
        long first = rig.Published;
        rig.Checkers[0].Arrived += number =>
        {
            if (number >= first && number < first + count)
                _arrivedAt[number - first] = Clock.Now;
        };
        Publishing = Task.Factory.StartNew(Publish, TaskCreationOptions.LongRunning);
    }

    public Task Publishing { get; }

    public double LongestGapSeconds => _arrivedAt.Zip(_arrivedAt.Skip(1), (earlier, later) => later - earlier).Max();

    public int Outstanding => _arrivedAt.Count(time => time == 0);

    /// <summary>A message that has not arrived counts with its age so far.</summary>
    public double[] LatenciesMs() =>
        [.. _sentAt.Zip(_arrivedAt).Where(it => it.First > 0).Select(it => 1000 * ((it.Second > 0 ? it.Second : Clock.Now) - it.First))];

    public async Task FinishAsync()
    {
        await Publishing;
        await _rig.DrainAsync();
    }

    // On a thread of its own, because .NET's timers tick too coarsely for this pace.
    private void Publish()
    {
        double start = Clock.Now;
        double heldUntil = 0;
        for (int index = 0; index < _sentAt.Length; index++)
        {
            double due = start + (index * IntervalSeconds);
            Thread.Sleep((int)Math.Ceiling(Math.Max(0, due - Clock.Now) * 1000));

            // If an earlier publish blocked, latency counts from the scheduled time. Oversleeping here is not the client's fault.
            double now = Clock.Now;
            _sentAt[index] = due < heldUntil ? due : now;
            _rig.PublishAsync().AsTask().GetAwaiter().GetResult();
            if (Clock.Now - now > IntervalSeconds)
                heldUntil = Clock.Now;
        }
    }
}
