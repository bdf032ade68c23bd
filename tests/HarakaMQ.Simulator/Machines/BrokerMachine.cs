using HarakaMQ.Broker;
using HarakaMQ.Broker.Checkpoints;
using HarakaMQ.Broker.Links;
using HarakaMQ.Broker.State;
using HarakaMQ.UdpTransport;
using Microsoft.Extensions.Logging.Abstractions;

namespace HarakaMQ.Simulator.Machines;

internal sealed class BrokerMachine(World world, BrokerOptions options) : Machine(world, "broker")
{
    public PeerAddress Address { get; } = new(0x0A000001, 11100, IsV6: false);

    public BrokerOptions Options { get; set; } = options;

    public Journal Journal { get; private set; } = null!;

    public Switchboard Board { get; private set; } = null!;

    public BrokerState State => Journal.State;

    /// <summary>Called whenever the state may have changed.</summary>
    public Action? Observers { get; set; }

    protected override IEndpoint Boot()
    {
        BrokerOptions options = Options with { StartDate = 1_800_000_000_000_000 + (Now.Ticks / TimeSpan.TicksPerMicrosecond) };
        var checkpoints = new CheckpointStore(Disk, options, NullLogger.Instance);
        Journal = new Journal(Disk, options, checkpoints, NullLogger.Instance);
        var guard = new DiskGuard(Disk, options, Journal, NullLogger.Instance);
        Board = new Switchboard(Journal, guard, options, World.Dice.NextId);
        var leases = new LeaseKeeper(Journal, Board, options, NullLogger.Instance);
        return new BrokerCore(Journal, Board, leases, new ExpiryTimer(Journal), new Checkpointer(Journal, checkpoints, options), guard);
    }

    protected override void Pumped() => Observers?.Invoke();

    protected override void Transmit(PeerAddress to, byte[] datagram) =>
        World.Devices.FirstOrDefault(device => device.Address == to)?.CarryDown(to, datagram);
}
