using HarakaMQ.Benchmarks.Brokers;
using HarakaMQ.Benchmarks.Links;

namespace HarakaMQ.Benchmarks.Loads;

internal sealed record Shape(int BodyBytes = 31, int Publishers = 1, int Subscribers = 1)
{
    public static readonly Shape Standard = new();
}

/// <summary>A fresh topic with its publishers and subscribers connected. A missing link is plain loopback.</summary>
internal sealed class Rig(Shape shape, ITopic topic, Link? publisherLink, Link? subscriberLink) : IAsyncDisposable
{
    private const double ClosingSeconds = 3;

    private readonly List<IAsyncDisposable> _subscribers = [];
    private readonly List<IPublisher> _publishers = [];
    private readonly byte[][] _bodies = [.. Enumerable.Range(0, shape.Publishers).Select(it => Tally.NewBody(shape.BodyBytes, it))];
    private readonly int[] _published = new int[shape.Publishers];
    private bool _isClosed;

    public Shape Shape => shape;

    public Tally[] Tallies { get; } = [.. Enumerable.Range(0, shape.Subscribers).Select(_ => new Tally(shape))];

    public Link[] Links { get; } = [.. new[] { publisherLink, subscriberLink }.OfType<Link>()];

    public long Published => _published.Sum();

    /// <summary>How many messages have reached every subscriber.</summary>
    public long Delivered
    {
        get
        {
            long least = long.MaxValue;
            foreach (Tally tally in Tallies)
                least = Math.Min(least, tally.Passed.Value);
            return least;
        }
    }

    /// <summary>Null if every message that came was the right one.</summary>
    public string? Fault
    {
        get
        {
            (long Count, string What)[] faults =
            [
                (Tallies.Sum(it => it.Missing), "missing"), (Tallies.Sum(it => it.Overtaken), "out of order"),
                (Tallies.Sum(it => it.Repeated), "repeated"), (Tallies.Sum(it => it.Damaged), "damaged"),
            ];
            string text = string.Join(", ", faults.Where(it => it.Count > 0).Select(it => $"{it.Count:N0} {it.What}"));
            return text == "" ? null : text;
        }
    }

    public bool IsClosed => Volatile.Read(ref _isClosed);

    public async Task OpenPublishersAsync() => _publishers.AddRange(await Task.WhenAll(
        Enumerable.Range(0, shape.Publishers).Select(index => topic.OpenPublisherAsync(publisherLink?.Host ?? Loopback.Host, index))));

    public async Task OpenSubscribersAsync() => _subscribers.AddRange(await Task.WhenAll(
        Tallies.Select((tally, index) => topic.SubscribeAsync(subscriberLink?.Host ?? Loopback.Host, index, tally.Receive))));

    public Task ClosePublishersAsync() => CloseAsync(_publishers);

    public Task CloseSubscribersAsync() => CloseAsync(_subscribers);

    public ValueTask PublishAsync(int publisher = 0)
    {
        Tally.Number(_bodies[publisher], _published[publisher]++);
        return _publishers[publisher].PublishAsync(_bodies[publisher]);
    }

    public Task WaitForConfirmsAsync() => Task.WhenAll(_publishers.Select(publisher => publisher.WaitForConfirmsAsync()));

    /// <summary>Waits until all that was published is confirmed and delivered.</summary>
    public Task SettleAsync() => Task.WhenAll([WaitForConfirmsAsync(), .. Tallies.Select(tally => tally.Passed.ReachAsync(Published))]);

    public async ValueTask DisposeAsync()
    {
        if (Interlocked.Exchange(ref _isClosed, true))
            return;

        // The figure is in by now, and a client that closes badly does not change it.
        Array.ForEach(Links, link => link.Heal());
        await BrieflyAsync(Task.WhenAll(ClosePublishersAsync(), CloseSubscribersAsync()));
        await BrieflyAsync(topic.DisposeAsync().AsTask());

        static Task BrieflyAsync(Task closing) => Task.WhenAny(closing, Time.PassAsync(ClosingSeconds));
    }

    private static Task CloseAsync<T>(List<T> clients)
        where T : IAsyncDisposable
    {
        Task[] closing = [.. clients.Select(client => Task.Run(() => client.DisposeAsync().AsTask()))];
        clients.Clear();
        return Task.WhenAll(closing);
    }
}
