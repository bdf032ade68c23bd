namespace HarakaMQ.Client.Api.Channels;

/// <summary>The open channels of one connection.</summary>
internal sealed class ChannelSet(Lock gate)
{
    private readonly HashSet<ChannelBase> _open = [];
    private int _lastNumber;

    /// <summary>Adds the channel that <paramref name="create"/> makes with the next channel number.</summary>
    public TChannel Add<TChannel>(Func<int, TChannel> create)
        where TChannel : ChannelBase
    {
        lock (gate)
        {
            TChannel channel = create(++_lastNumber);
            _open.Add(channel);
            return channel;
        }
    }

    public void Remove(ChannelBase channel)
    {
        lock (gate)
            _open.Remove(channel);
    }

    /// <summary>The subscriptions and consumers of all channels.</summary>
    public IEnumerable<PrefetchReader> Readers() => Snapshot().SelectMany(channel => channel.Readers());

    public void SetHandlerGrace(TimeSpan grace) => Array.ForEach(Snapshot(), channel => channel.HandlerGrace = grace);

    public Task CloseAllAsync(ShutdownEventArgs reason, CancellationToken cancellationToken) =>
        Task.WhenAll(Snapshot().Select(channel => channel.CloseAsync(reason, waitsForCaller: true, cancellationToken)));

    private ChannelBase[] Snapshot()
    {
        lock (gate)
            return [.. _open];
    }
}
