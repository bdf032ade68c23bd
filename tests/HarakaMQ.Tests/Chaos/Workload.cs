using System.Collections.Concurrent;
using System.Diagnostics;
using HarakaMQ.Client;
using HarakaMQ.Client.Events;
using HarakaMQ.Load;

namespace HarakaMQ.Tests.Chaos;

/// <summary>
/// Publishers and subscribers that sleep and wake, and workers that compete for a queue. Topics, headers and sizes change with every
/// message.
/// </summary>
internal sealed class Workload : IAsyncDisposable
{
    private const string Steady = "steady";
    private const string Flood = "flood";
    private const string JobTopic = ".sensor0";
    private const int BurstReadings = 10;

    // About 40 MB, which is more than the smaller disks take.
    private const int FloodReadings = 90_000;

    private readonly Site _site;
    private readonly ConcurrentDictionary<string, int> _published = [];
    private readonly ConcurrentDictionary<Reading, int> _freshDeliveries = [];
    private readonly ConcurrentQueue<string> _failures = [];
    private readonly List<Task> _devices = [];
    private readonly History[] _histories;
    private ConcurrentQueue<string> _blocks = [];
    private long _lastDeliveryAt = Stopwatch.GetTimestamp();
    private TimeSpan _longestPause;
    private int _publishing;
    private volatile bool _isSettling = true;
    private volatile bool _isFlooding;
    private volatile bool _isOver;

    private Workload(Site site)
    {
        _site = site;
        string[] filters = ["fleet.#", "fleet.#", "fleet.*.sensor1", "fleet.steady.*", "*.roamer.#"];
        _histories = [.. filters.Select((filter, number) => new History($"subscriber{number}", filter, _failures.Enqueue))];
    }

    public static async Task<Workload> StartAsync(Site site, Random random)
    {
        var workload = new Workload(site);
        await workload.DeviceOf("operator").RunAsync(async channel =>
        {
            await channel.QueueDeclareAsync("jobs", durable: true, exclusive: false, autoDelete: false);
            await channel.QueueBindAsync("jobs", "amq.topic", $"fleet.*{JobTopic}");
        });
        await Task.WhenAll(workload._histories.Select(history => workload.DeviceOf(history.Name).RunAsync(async channel =>
        {
            await channel.SubscribeAsync(history.Filter, _ => { });
            await channel.WaitForConfirmsAsync().InTime();
        })));

        foreach ((int number, History history) in workload._histories.Index())
            workload.Keep(history.Name, sleeps: number > 0, random, (channel, isAwake) => workload.ReadAsync(history, channel, isAwake));
        workload.Keep("worker0", sleeps: false, random, workload.WorkAsync);
        workload.Keep("worker1", sleeps: true, random, workload.WorkAsync);
        foreach (string name in (string[])[Steady, "roamer", Flood])
            workload.Keep(name, sleeps: name == "roamer", random, (channel, isAwake) => workload.PublishAsync(name, channel, isAwake));
        workload._isSettling = false;
        await workload.UntilFlowingAsync();
        return workload;
    }

    /// <summary>One publisher sends as fast as it can, while all subscribers that may sleep do so.</summary>
    public async Task FloodAsync(TimeSpan duration)
    {
        int end = _published.GetValueOrDefault(Flood) + FloodReadings;
        _isFlooding = true;
        for (var clock = Stopwatch.StartNew(); clock.Elapsed < duration && _published.GetValueOrDefault(Flood) < end;)
            await Task.Delay(20);
        _isFlooding = false;
    }

    /// <summary>Waits until a reading that is published from now on has been delivered.</summary>
    public Task UntilFlowingAsync()
    {
        int next = _published.GetValueOrDefault(Steady) + BurstReadings;
        return UntilAsync(() => _histories[0].HasAll(Steady, next + 1), "deliveries went on");
    }

    /// <summary>Holds the publishers, wakes everyone, and checks that all has arrived and in one order.</summary>
    public async Task SettleAsync()
    {
        _isSettling = true;
        await UntilAsync(() => Volatile.Read(ref _publishing) == 0, "the publishers had paused");
        foreach (History history in _histories)
            await UntilAsync(() => _published.All(it => history.HasAll(it.Key, it.Value)), $"'{history.Name}' had everything");
        Assert.True(_histories[0].OrderHash == _histories[1].OrderHash, "Two subscribers disagree on the order.");

        int jobs = _published.Sum(it => Enumerable.Range(0, it.Value).Count(number => IsJob(new Reading(it.Key, number))));
        await UntilAsync(() => _freshDeliveries.Count == jobs, "every job was done");
        _isSettling = false;
        _lastDeliveryAt = Stopwatch.GetTimestamp();

        static bool IsJob(Reading reading) => reading.Topic.EndsWith(JobTopic, StringComparison.Ordinal);
    }

    /// <summary>The longest that the subscriber which never sleeps has gone without a message since the last call.</summary>
    public TimeSpan TakeLongestPause()
    {
        (TimeSpan longest, _longestPause) = (_longestPause, TimeSpan.Zero);
        return longest;
    }

    /// <summary>Why the publisher that never sleeps has been held back since the last call, which explains some pauses.</summary>
    public string[] TakeBlocks() => [.. Interlocked.Exchange(ref _blocks, []).Distinct()];

    public string Describe() => $"Published: {string.Join(", ", _published.Select(it => $"{it.Value} by {it.Key}"))}. "
        + $"Received: {string.Join(", ", _histories.Select(history => history.Count))}. Jobs done: {_freshDeliveries.Count}.";

    public async ValueTask DisposeAsync()
    {
        _isOver = true;
        await Task.WhenAll(_devices).WaitAsync(TimeSpan.FromSeconds(15)).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
    }

    private static async Task WhileAsync(Func<bool> condition)
    {
        while (condition())
            await Task.Delay(20);
    }

    private Device DeviceOf(string id) => new(_site, id, _failures.Enqueue, blocked: id == Steady ? why => _blocks.Enqueue(why) : null);

    private Task UntilAsync(Func<bool> condition, string what) => Eventually.Until(
        () =>
        {
            Assert.True(_failures.IsEmpty, string.Join('\n', _failures.Take(5)));
            return condition();
        },
        what);

    // Runs a device until the end. Its work is given a test of whether to stay awake.
    private void Keep(string id, bool sleeps, Random seeds, Func<IChannel, Func<bool>, Task> work)
    {
        var random = new Random(seeds.Next());
        _devices.Add(Task.Run(async () =>
        {
            try
            {
                while (!_isOver)
                {
                    Func<bool> isDay = For(random.Next(500, 10_000));
                    Func<bool> isAwake = () => !_isOver && (!sleeps || _isSettling || (isDay() && !_isFlooding));
                    await DeviceOf(id).RunAsync(channel => work(channel, isAwake));
                    Func<bool> isNight = For(random.Next(10_000));
                    await WhileAsync(() => !_isOver && !_isSettling && (isNight() || _isFlooding));
                }
            }
            catch (Exception error)
            {
                _failures.Enqueue($"'{id}' failed: {error}");
            }
        }));

        static Func<bool> For(int milliseconds)
        {
            var clock = Stopwatch.StartNew();
            return () => clock.ElapsedMilliseconds < milliseconds;
        }
    }

    private async Task PublishAsync(string name, IChannel channel, Func<bool> isAwake)
    {
        while (isAwake())
        {
            Interlocked.Increment(ref _publishing);
            int burst = _isSettling ? 0 : name != Flood ? BurstReadings : _isFlooding ? 50 * BurstReadings : 0;
            for (int number = _published.GetValueOrDefault(name), end = number + burst; number < end; _published[name] = ++number)
            {
                var reading = new Reading(name, number);
                if (reading.HasHeaders)
                    await channel.BasicPublishAsync("amq.topic", reading.Topic, mandatory: false, reading.ToProperties(), reading.ToBody());
                else
                    await channel.PublishAsync(reading.Topic, reading.ToBody());
            }

            Interlocked.Decrement(ref _publishing);
            await Task.Delay(25);
        }
    }

    private async Task ReadAsync(History history, IChannel channel, Func<bool> isAwake)
    {
        await channel.SubscribeAsync(history.Filter, message =>
        {
            history.Add(Reading.Parse(message.Topic, message.Body.Span));
            if (history == _histories[0] && !_isSettling)
            {
                TimeSpan pause = Stopwatch.GetElapsedTime(_lastDeliveryAt);
                (_longestPause, _lastDeliveryAt) = (pause > _longestPause ? pause : _longestPause, Stopwatch.GetTimestamp());
            }
        });
        await WhileAsync(isAwake);
    }

    private async Task WorkAsync(IChannel channel, Func<bool> isAwake)
    {
        var consumer = new AsyncEventingBasicConsumer(channel);
        consumer.ReceivedAsync += async (_, delivery) =>
        {
            Reading job = Reading.Parse(delivery.RoutingKey, delivery.Body.Span);
            job.Check(delivery.BasicProperties);
            int fresh = delivery.Redelivered ? 0 : 1;
            if (_freshDeliveries.AddOrUpdate(job, fresh, (_, before) => before + fresh) > 1)
                _failures.Enqueue($"The job {job} came twice, and was not marked as redelivered.");
            await channel.BasicAckAsync(delivery.DeliveryTag, multiple: false);
        };
        await channel.BasicQosAsync(prefetchSize: 0, prefetchCount: 100, global: false);
        await channel.BasicConsumeAsync("jobs", autoAck: false, consumer);
        await WhileAsync(isAwake);
    }
}
