using HarakaMQ.Client.Core;
using HarakaMQ.Client.Core.GuaranteedDelivery;

namespace HarakaMQ.Client.Runtime;

/// <summary>The tasks that wait for confirms and syncs. Each covers what was saved before it was asked for. Used under the gate.</summary>
internal sealed class OutboxWaiters(ClientCore core)
{
    private readonly Waiters _publishConfirms = new();
    private readonly Waiters _controlConfirms = new();
    private readonly Waiters _tentativeConfirms = new();
    private readonly Waiters _earlierPublishes = new();
    private readonly Waiters _atMostOnce = new();
    private readonly Waiters _syncs = new();

    private Outbox Outbox => core.Outbox;

    private TentativeSubscriptions Tentative => core.Consumers.Tentative;

    // The count of publishes that no call has to wait for. A full broker takes none, and a consumer must still be able to drain it.
    private long PublishesPassed => core.IsBrokerFull && Outbox.Publishes.Confirmed >= core.Commands.LastDeclarationAmongPublishes
        ? Outbox.Publishes.Saved
        : Outbox.Publishes.Confirmed;

    public Task WhenSynced() => _syncs.WaitFor(Outbox.RequestSync(), Outbox.SyncsCompleted);

    public Task WhenAllConfirmed()
    {
        core.Commands.ReleaseAll();
        return Task.WhenAll(
            _publishConfirms.WaitFor(Outbox.Publishes.Saved, Outbox.Publishes.Confirmed),
            WhenDeclarationsConfirmed(),
            _atMostOnce.WaitFor(core.AtMostOnce.Posted, core.AtMostOnce.Done),
            _tentativeConfirms.WaitFor(Tentative.Opened, Tentative.Confirmed));
    }

    public Task WhenDeclarationsConfirmed() => _controlConfirms.WaitFor(Outbox.Control.Saved, Outbox.Control.Confirmed);

    /// <summary>Ends when a call that needs a reply may be saved: after the earlier publishes, as in the program.</summary>
    public Task WhenCallMayFollow()
    {
        core.Commands.ReleaseAll();
        return _earlierPublishes.WaitFor(Outbox.Publishes.Saved, PublishesPassed);
    }

    public void Advance()
    {
        _publishConfirms.AdvanceTo(Outbox.Publishes.Confirmed);
        _controlConfirms.AdvanceTo(Outbox.Control.Confirmed);
        _earlierPublishes.AdvanceTo(PublishesPassed);
        _atMostOnce.AdvanceTo(core.AtMostOnce.Done);
        _syncs.AdvanceTo(Outbox.SyncsCompleted);
        _tentativeConfirms.AdvanceTo(Tentative.Confirmed);
    }

    public void Fail(Exception error) => Array.ForEach(
        [_publishConfirms, _controlConfirms, _tentativeConfirms, _earlierPublishes, _atMostOnce, _syncs], waiters => waiters.Fail(error));
}
