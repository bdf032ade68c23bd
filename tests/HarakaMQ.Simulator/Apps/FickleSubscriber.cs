using HarakaMQ.Client.Core;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.UdpTransport;

namespace HarakaMQ.Simulator.Apps;

/// <summary>An app that parks some messages, and is cancelled or closed with a message in its handler.</summary>
internal sealed class FickleSubscriber(Network network, string name) : Device(network, name)
{
    // Null while it does not read.
    private PrefetchBuffer? _buffer;
    private bool _isHandling;
    private bool _isClosed;

    public string QueueName => $"{Name}/{Name}:#";

    /// <summary>Whether it parks any.</summary>
    public bool IsFickle { get; set; } = true;

    /// <summary>The letters whose handlers ran to their end.</summary>
    public HashSet<Letter> Handled { get; } = [];

    public override bool IsSettled => base.IsSettled && !_isHandling;

    /// <summary>Disposes its subscription, and reads it again a little later.</summary>
    public void Cancel() => Run(() =>
    {
        StopReading();
        RunAfter(Network.Random.Milliseconds(1, 3000), () => _buffer ??= _isClosed ? null : Core.Consumers.OpenSubscription("#"));
    });

    /// <summary>Closes its connection, which may or may not be confirmed before its next run starts.</summary>
    public void Close() => Run(() =>
    {
        StopReading();
        _isClosed = true;
        Core.Close(forGood: false);
        RunAfter(Network.Random.Milliseconds(1, 3000), () => KillAndRestart(cutPower: false));
    });

    protected override IEndpoint Boot()
    {
        IEndpoint endpoint = base.Boot();
        _isHandling = _isClosed = false;
        _buffer = Core.Consumers.OpenSubscription("#");
        return endpoint;
    }

    protected override void Pumped()
    {
        base.Pumped();
        if (_isHandling || _buffer is not { } buffer || Core.Outbox.HasUnwritten)
            return;
        if (!Core.Consumers.TryTake(buffer, Now, out Delivered next))
            return;

        _isHandling = true;
        RunAfter(Network.Random.Chance(0.05) ? Network.Random.Milliseconds(1, 1000) : TimeSpan.Zero, () =>
        {
            _isHandling = false;
            if (buffer == _buffer)
                Finish(buffer, next);
        });
    }

    private void Finish(PrefetchBuffer buffer, Delivered delivered)
    {
        bool parks = IsFickle && Network.Random.Chance(0.1);
        if (!parks)
            Handled.Add(Letter.Read(delivered.Body.Span) ?? throw Network.Broken($"{Name} got a damaged body."));
        Core.Consumers.Settle(buffer, delivered.Receipt, parks ? Disposition.Park : Disposition.Acknowledge, parks ? "It failed." : null);
    }

    private void StopReading()
    {
        if (_buffer is not null)
            Core.Consumers.Cancel(_buffer, releases: true);
        _buffer = null;
    }
}
