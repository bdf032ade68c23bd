using System.Buffers;
using HarakaMQ.Broker.Budgets;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.FrontEnds.Native;

/// <summary>What all native sessions share: the listener, the budgets of memory and time, and buffers that each uses in its turn.</summary>
internal sealed class SessionResources(Listener listener)
{
    public Listener Listener => listener;

    public LargeMessageSlots LargeMessages { get; } = new(listener);

    public SendBudget SendBudget { get; } = new();

    public DeliveryScheduler Scheduler => field ??= new DeliveryScheduler(SendBudget);

    public PackBuffer Buffer { get; } = new();

    public BundleWriter Bundle { get; } = new();

    public ArrayBufferWriter<byte> Origins { get; } = new();

    public List<CommandResult> Results { get; } = [];

    public void CloseAsMalformed(Session session)
    {
        listener.Traffic.Dropped++;
        listener.Close(session);
    }
}
