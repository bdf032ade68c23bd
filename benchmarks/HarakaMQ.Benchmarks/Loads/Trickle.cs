namespace HarakaMQ.Benchmarks.Loads;

/// <summary>200 messages a second to a fresh rig, on a schedule that does not wait for deliveries.</summary>
internal sealed class Trickle
{
    private const double IntervalSeconds = 0.005;

    private readonly Rig _rig;
    private readonly double[] _sentAt;
    private readonly double[] _arrivedAt;

    public Trickle(Rig rig, double seconds)
    {
        int count = (int)(seconds / IntervalSeconds);
        (_rig, _sentAt, _arrivedAt) = (rig, new double[count], new double[count]);
        long first = rig.Published;
        rig.Tallies[0].Arrived = number =>
        {
            if (number >= first)
                _arrivedAt[number - first] = Time.Now;
        };
        Publishing = Task.Factory.StartNew(Publish, TaskCreationOptions.LongRunning);
    }

    public Task Publishing { get; }

    public double LongestGapSeconds => _arrivedAt.Zip(_arrivedAt.Skip(1), (earlier, later) => later - earlier).Max();

    public int Outstanding => _arrivedAt.Count(time => time == 0);

    /// <summary>A message that has not come counts with its age so far.</summary>
    public double[] LatenciesMs() =>
        [.. _sentAt.Zip(_arrivedAt).Where(it => it.First > 0).Select(it => 1000 * ((it.Second > 0 ? it.Second : Time.Now) - it.First))];

    public async Task FinishAsync()
    {
        await Publishing;
        await _rig.SettleAsync();
    }

    // On a thread of its own, because .NET's timers tick too coarsely for this pace.
    private void Publish()
    {
        (double start, double heldUntil) = (Time.Now, 0);
        for (int index = 0; index < _sentAt.Length; index++)
        {
            double due = start + (index * IntervalSeconds);
            Thread.Sleep((int)Math.Ceiling(Math.Max(0, due - Time.Now) * 1000));

            // Time for which the client held the schedule up counts against it. Our own oversleeping does not.
            double now = Time.Now;
            _sentAt[index] = due < heldUntil ? due : now;
            _rig.PublishAsync().AsTask().GetAwaiter().GetResult();
            if (Time.Now - now > IntervalSeconds)
                heldUntil = Time.Now;
        }
    }
}
