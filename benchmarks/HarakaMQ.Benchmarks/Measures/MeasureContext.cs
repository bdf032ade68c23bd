using System.Collections.Concurrent;
using HarakaMQ.Benchmarks.Brokers;
using HarakaMQ.Benchmarks.Links;
using HarakaMQ.Benchmarks.Loads;

namespace HarakaMQ.Benchmarks.Measures;

/// <summary>What one measure works with. It closes the rigs that the measure opened, also after a stall.</summary>
internal sealed class MeasureContext(Contender contender, IBroker broker, double scale) : IAsyncDisposable
{
    private static int _topics;

    private readonly ConcurrentQueue<Rig> _rigs = new();

    public Contender Contender => contender;

    public IBroker Broker => broker;

    /// <summary>What every time box and count is multiplied by.</summary>
    public double Scale => scale;

    public string? Fault => _rigs.Select(rig => rig.Fault).FirstOrDefault(fault => fault is not null);

    public string Progress => _rigs.LastOrDefault() is { } rig ? $"{rig.Delivered:N0} of {rig.Published:N0} delivered" : "no topic yet";

    public int Scaled(int count) => Math.Max(1, (int)Math.Round(count * scale));

    public async Task<Rig> OpenAsync(Shape? shape = null, Link? publisherLink = null, Link? subscriberLink = null)
    {
        shape ??= Shape.Standard;
        ITopic topic = await broker.CreateTopicAsync($"bench.{Interlocked.Increment(ref _topics):D2}", shape);
        var rig = new Rig(shape, topic, publisherLink, subscriberLink);
        _rigs.Enqueue(rig);
        await rig.OpenSubscribersAsync();
        await rig.OpenPublishersAsync();
        return rig;
    }

    /// <summary>Puts each client behind a link of its own, which starts to lose packets after a first message has passed.</summary>
    public async Task<Rig> OpenAsync(Profile profile, int seed)
    {
        Rig rig = await OpenAsync(Shape.Standard, Network.Add(profile, 2 * seed), Network.Add(profile, (2 * seed) + 1));
        await rig.PublishAsync();
        await rig.DrainAsync();
        Array.ForEach(rig.Links, link => link.StartLosing());
        return rig;
    }

    public async ValueTask DisposeAsync()
    {
        foreach (Rig rig in _rigs)
            await rig.DisposeAsync();
    }
}
