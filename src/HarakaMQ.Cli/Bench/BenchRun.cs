using System.Buffers.Binary;
using System.Diagnostics;
using HarakaMQ.Client;

namespace HarakaMQ.Cli.Bench;

/// <summary>Sends numbered messages to a topic of its own, and checks and times their arrival.</summary>
internal sealed class BenchRun(IChannel publisher, int bodyBytes, TimeSpan stallTimeout, CancellationToken stop)
{
    public const int MinBodyBytes = sizeof(int);

    private const int MaxLoneMessages = 400;
    private static readonly TimeSpan LoneTime = TimeSpan.FromSeconds(3);
    private static readonly TimeSpan LonePause = TimeSpan.FromMilliseconds(5);
    private static readonly TimeSpan ProgressInterval = TimeSpan.FromMilliseconds(100);

    private readonly string _topic = $"bench.{Random.Shared.Next():x8}";
    private readonly byte[] _body = new byte[bodyBytes];
    private volatile TaskCompletionSource<long> _arrived = new();
    private long _sent;
    private long _awaited;
    private long _received;

    public async Task SubscribeAsync(IChannel subscriber)
    {
        await subscriber.SubscribeAsync(_topic, Receive, stop);
        await subscriber.WaitForConfirmsAsync(stop);
    }

    /// <summary>The time from the first publish to the last confirm and delivery.</summary>
    public Task<TimeSpan> SendBurstAsync(string title, int count) => WatchAsync(title, count, async cancellation =>
    {
        long start = Stopwatch.GetTimestamp();
        await SendAsync(count, cancellation);
        return Stopwatch.GetElapsedTime(start);
    });

    /// <summary>The milliseconds that lone messages took to arrive, shortest first.</summary>
    public Task<double[]> SendLoneMessagesAsync(string title, int maxCount)
    {
        int count = Math.Min(maxCount, MaxLoneMessages);
        return WatchAsync<double[]>(title, count, async cancellation =>
        {
            List<double> latencies = [];
            for (var running = Stopwatch.StartNew(); latencies.Count < count && running.Elapsed < LoneTime;)
            {
                await Task.Delay(LonePause, cancellation);
                long start = Stopwatch.GetTimestamp();
                latencies.Add(Stopwatch.GetElapsedTime(start, await SendAsync(1, cancellation)).TotalMilliseconds);
            }

            return [.. latencies.Order()];
        });
    }

    /// <summary>Returns the timestamp at which the last message arrived.</summary>
    private async Task<long> SendAsync(int count, CancellationToken cancellation)
    {
        _arrived = new TaskCompletionSource<long>(TaskCreationOptions.RunContinuationsAsynchronously);
        Volatile.Write(ref _awaited, _sent + count);
        for (int index = 0; index < count; index++)
        {
            cancellation.ThrowIfCancellationRequested();
            BinaryPrimitives.WriteInt32LittleEndian(_body, (int)_sent++);
            await publisher.PublishAsync(_topic, _body, cancellation);
        }

        await publisher.WaitForConfirmsAsync(cancellation);
        return await _arrived.Task.WaitAsync(cancellation);
    }

    private void Receive(Message message)
    {
        bool isNext = message.Body.Length == bodyBytes && BinaryPrimitives.ReadInt32LittleEndian(message.Body.Span) == (int)_received;
        if (!isNext)
            _arrived.TrySetException(new InvalidDataException($"Message {_received:N0} was lost, repeated or out of order."));
        else if (Interlocked.Increment(ref _received) == Volatile.Read(ref _awaited))
            _arrived.TrySetResult(Stopwatch.GetTimestamp());
    }

    /// <summary>Shows the progress of a phase, and times it out when nothing arrives any more.</summary>
    private async Task<T> WatchAsync<T>(string title, int count, Func<CancellationToken, Task<T>> run)
    {
        using var progress = new ProgressLine(title, count);
        using var stalled = CancellationTokenSource.CreateLinkedTokenSource(stop);
        long first = _sent;
        long seen = -1;
        Task<T> running = Task.Run(() => run(stalled.Token));
        do
        {
            long done = Interlocked.Read(ref _received) - first;
            if (done > seen)
                stalled.CancelAfter(stallTimeout);
            seen = done;
            progress.Show(done);
        }
        while (await Task.WhenAny(running, Task.Delay(ProgressInterval)) != running);

        try
        {
            return await running;
        }
        catch (OperationCanceledException) when (!stop.IsCancellationRequested)
        {
            throw new TimeoutException($"Timed out after {seen:N0} of {count:N0} messages. Check the broker, or raise --timeout.");
        }
    }
}
