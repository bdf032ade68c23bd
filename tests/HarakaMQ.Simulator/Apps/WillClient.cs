using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.UdpTransport;

namespace HarakaMQ.Simulator.Apps;

/// <summary>A device whose will names its run. While restless, it closes in good order now and then, and starts again.</summary>
internal sealed class WillClient(Network network) : Device(network, $"testator-{network.Devices.Count}")
{
    private bool _closing;
    private bool _restarts;

    public bool Restless { get; set; } = true;

    public Dictionary<ulong, Life> Lives { get; } = [];

    public override bool IsSettled => base.IsSettled && !_closing;

    public void CloseRun()
    {
        Core.Close(forGood: false);
        (_closing, _restarts) = (true, Restless);
    }

    /// <summary>Notes the lapses that the broker has applied to this device.</summary>
    public void NoteLapse()
    {
        if (Network.Broker.State.FindClient(ScopedId) is { LeaseExpiredAt: not 0 } record)
            Lives.GetValueOrDefault(record.PresentRun)?.LeaseExpiredAt.Add(record.LeaseExpiredAt);
    }

    protected override IEndpoint Boot()
    {
        IEndpoint endpoint = base.Boot();
        _closing = false;
        Lives[Core.Outbox.Run] = new Life();
        Core.SetWill(new Envelope("gone"), BitConverter.GetBytes(Core.Outbox.Run));
        return endpoint;
    }

    protected override void Started() => RunAfter(Network.Random.Milliseconds(100, 30_000), () =>
    {
        if (Restless)
            CloseRun();
    });

    protected override void Pumped()
    {
        base.Pumped();
        if (!_closing || !Core.Outbox.IsEmpty || Lives[Core.Outbox.Run].Closed)
            return;

        Lives[Core.Outbox.Run].Closed = true;
        if (_restarts)
            RunAfter(TimeSpan.Zero, () => KillAndRestart(cutPower: false));
    }

    /// <summary>What is known of one run.</summary>
    public sealed class Life
    {
        public bool Closed { get; set; }

        public HashSet<long> LeaseExpiredAt { get; } = [];

        public int Lapses => LeaseExpiredAt.Count;

        public override string ToString() => $"{Lapses} lapses that {(Closed ? "closed" : "did not close")}";
    }
}
