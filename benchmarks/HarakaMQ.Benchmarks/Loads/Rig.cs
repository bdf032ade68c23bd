using HarakaMQ.Benchmarks.Brokers;
using HarakaMQ.Benchmarks.Links;
using HarakaMQ.Benchmarks.Platform;

namespace HarakaMQ.Benchmarks.Loads;

/// <summary>A fresh topic with its publishers and subscribers connected. A missing link is plain loopback.</summary>
internal sealed class Rig(Shape shape, ITopic topic, Link? publisherLink, Link? subscriberLink) : IAsyncDisposable
{
    private const double ClosingSeconds = 3;
    private const int ConnectingAtOnce = 500;

    private readonly List<IAsyncDisposable> _subscribers = [];
    private readonly List<IPublisher> _publishers = [];
    private readonly byte[][] _bodies =
        [.. Enumerable.Range(0, shape.Publishers).Select(it => DeliveryChecker.NewBody(shape.BodyBytes, it))];
    private readonly int[] _published = new int[shape.Publishers];
    private bool _isClosed;

    public Shape Shape => shape;

    public DeliveryChecker[] Checkers { get; private set; } =
        [.. Enumerable.Range(0, shape.Subscribers).Select(_ => new DeliveryChecker(shape))];

    public Link[] Links { get; } = [.. new[] { publisherLink, subscriberLink }.OfType<Link>()];

    public long Published => _published.Sum();

    /// <summary>How many messages every subscriber has received.</summary>
    public long Delivered
    {
        get
        {
            long least = long.MaxValue;
            foreach (DeliveryChecker checker in Checkers)
                least = Math.Min(least, checker.Progress.Value);
            return least;
        }
    }

    /// <summary>Describes the missing, misordered, repeated and damaged messages. Null if there are none.</summary>
    public string? Fault
    {
        get
        {
            (long Count, string What)[] faults =
            [
                (Checkers.Sum(it => it.Missing), "missing"), (Checkers.Sum(it => it.OutOfOrder), "out of order"),
                (Checkers.Sum(it => it.Repeated), "repeated"), (Checkers.Sum(it => it.Damaged), "damaged"),
            ];
            string text = string.Join(", ", faults.Where(it => it.Count > 0).Select(it => $"{it.Count:N0} {it.What}"));
            return text == "" ? null : text;
        }
    }

    public bool IsClosed => Volatile.Read(ref _isClosed);

    public async Task OpenPublishersAsync()
    {
        string host = publisherLink?.Host ?? Loopback.Host;
        foreach (int[] some in Enumerable.Range(0, shape.Publishers).Chunk(ConnectingAtOnce))
            _publishers.AddRange(await Task.WhenAll(some.Select(index => topic.OpenPublisherAsync(host, index))));
    }

    public async Task OpenSubscribersAsync() => _subscribers.AddRange(await Task.WhenAll(
        Enumerable.Range(0, shape.Subscribers * shape.Workers).Select(
            index => topic.SubscribeAsync(subscriberLink?.Host ?? Loopback.Host, index, Checkers[index / shape.Workers].Receive))));

    /// <summary>Adds a subscriber that starts at the first message of the history.</summary>
    public async Task OpenLateSubscriberAsync()
    {
        Checkers = [.. Checkers, new DeliveryChecker(shape)];
        _subscribers.Add(await topic.SubscribeAsync(Loopback.Host, Checkers.Length - 1, Checkers[^1].Receive));
    }

    public Task ClosePublishersAsync() => CloseAsync(_publishers);

    public Task CloseSubscribersAsync() => CloseAsync(_subscribers);

    public ValueTask PublishAsync(int publisher = 0)
    {
        DeliveryChecker.SetNumber(_bodies[publisher], _published[publisher]++);
        return _publishers[publisher].PublishAsync(_bodies[publisher]);
    }

    public Task WaitForConfirmsAsync() => Task.WhenAll(_publishers.Select(publisher => publisher.WaitForConfirmsAsync()));

    /// <summary>Waits until all that was published is confirmed and delivered.</summary>
    public Task DrainAsync() =>
        Task.WhenAll([WaitForConfirmsAsync(), .. Checkers.Select(checker => checker.Progress.WaitForAsync(Published))]);

    public async ValueTask DisposeAsync()
    {
        if (Interlocked.Exchange(ref _isClosed, true))
            return;

        // The measurement is over, so a client that fails or hangs while closing is ignored.
        Array.ForEach(Links, link => link.Heal());
        await WithTimeoutAsync(Task.WhenAll(ClosePublishersAsync(), CloseSubscribersAsync()));
        await WithTimeoutAsync(topic.DisposeAsync().AsTask());

        static Task WithTimeoutAsync(Task closing) => Task.WhenAny(closing, Clock.DelayAsync(ClosingSeconds));
    }

    private static Task CloseAsync<T>(List<T> clients)
        where T : IAsyncDisposable
    {
        Task[] closing = [.. clients.Select(client => Task.Run(() => client.DisposeAsync().AsTask()))];
        clients.Clear();
        return Task.WhenAll(closing);
    }
}
