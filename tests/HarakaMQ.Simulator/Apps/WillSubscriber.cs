using HarakaMQ.Client.Core;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.UdpTransport;

namespace HarakaMQ.Simulator.Apps;

/// <summary>Subscribes to the wills.</summary>
internal sealed class WillSubscriber(Network network) : Device(network, "mourner")
{
    private PrefetchBuffer _inbox = null!;

    /// <summary>The run that each will named.</summary>
    public List<ulong> Wills { get; } = [];

    protected override IEndpoint Boot()
    {
        IEndpoint endpoint = base.Boot();
        _inbox = Core.Consumers.OpenSubscription("gone");
        return endpoint;
    }

    protected override void Pumped()
    {
        base.Pumped();
        while (Core.Consumers.TryTake(_inbox, Now, out Delivered will))
        {
            Wills.Add(BitConverter.ToUInt64(will.Body.Span));
            Core.Consumers.Settle(_inbox, will.Receipt, Disposition.Acknowledge);
            RunAfter(TimeSpan.Zero, () => { });
        }
    }
}
