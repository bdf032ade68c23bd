using HarakaMQ.Client.Core;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.UdpTransport;

namespace HarakaMQ.Simulator.Apps;

/// <summary>A back end's process with one durable subscription or place in a group. Its handler is the scenario's.</summary>
internal sealed class Service : Device
{
    private readonly Subscribe _request;
    private readonly Action<Service, Delivered> _handle;
    private PrefetchBuffer? _buffer;
    private bool _isInHandler;
    private bool _hasActed;

    public Service(Network network, string filter, SubscriptionSettings settings, Action<Service, Delivered> handle)
        : base(network, $"service-{network.Devices.Count}")
    {
        (_request, _handle) = (new Subscribe(0, filter, Durable: true) { Settings = settings }, handle);
        Key = network.Secret is null ? null : network.Issue(Name, [], [filter, $"group:{settings.Group ?? "none"}"]);
        KeepAlive = TimeSpan.FromSeconds(network.Random.Pick(2, 5, 20));
    }

    /// <summary>While set, it now and then stops reading, and starts again a little later.</summary>
    public bool IsRestless { get; set; }

    public int Handled { get; private set; }

    public override bool IsSettled => base.IsSettled && !_isInHandler && _buffer is not null;

    protected override IEndpoint Boot()
    {
        IEndpoint endpoint = base.Boot();
        (_buffer, _isInHandler) = (Core.Consumers.OpenSubscription(_request), false);
        return endpoint;
    }

    protected override void Pumped()
    {
        base.Pumped();
        while (_buffer is not null && !_isInHandler && !Core.Outbox.HasUnwritten
            && Core.Consumers.TryTake(_buffer, Now, out Delivered next))
        {
            Handle(next);
        }

        if (_hasActed && Core.NeedsAdvance)
            RunAfter(TimeSpan.Zero, () => { });
        _hasActed = false;
    }

    private void Handle(Delivered delivered)
    {
        (_isInHandler, _hasActed) = (true, true);
        Handled++;
        _handle(this, delivered);
        if (Network.Random.Chance(0.05))
            RunAfter(Network.Random.Milliseconds(1, 500), () => Finish(delivered));
        else
            Finish(delivered);
    }

    private void Finish(Delivered delivered)
    {
        Core.Consumers.Settle(_buffer!, delivered.Receipt, Disposition.Acknowledge);
        (_isInHandler, _hasActed) = (false, true);
        if (!IsRestless || !Network.Random.Chance(0.02))
            return;

        Core.Consumers.Cancel(_buffer!, releases: true);
        _buffer = null;
        RunAfter(Network.Random.Milliseconds(1, 5000), () => _buffer = Core.Consumers.OpenSubscription(_request));
    }
}
