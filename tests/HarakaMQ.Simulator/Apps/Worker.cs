using HarakaMQ.Client.Core;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.UdpTransport;

namespace HarakaMQ.Simulator.Apps;

/// <summary>
/// A competing consumer with manual acks. On "jobs" it settles out of order, requeues, rejects, and now and then cancels and
/// consumes again. On "dead" it only acknowledges.
/// </summary>
internal sealed class Worker(Network network, JobBook book, string queue, Declaration[] topology)
    : Device(network, $"worker-{network.Devices.Count}")
{
    private readonly Queue<(Letter Letter, Receipt Receipt, long Count)> _unconfirmedAcks = new();
    private PrefetchBuffer _inbox = null!;
    private int _working;

    public int Handled { get; private set; }

    public override bool IsSettled => base.IsSettled && _working == 0;

    protected override IEndpoint Boot()
    {
        KeepAlive = TimeSpan.FromSeconds(Network.Random.Pick(1, 20));
        IEndpoint endpoint = base.Boot();
        _unconfirmedAcks.Clear();
        _working = 0;
        Array.ForEach(topology, declaration => Core.Declare(declaration));
        Consume();
        return endpoint;
    }

    protected override void Pumped()
    {
        base.Pumped();
        while (_unconfirmedAcks.TryPeek(out var ack) && ack.Count <= Core.Outbox.Control.Confirmed)
            book.NoteAckConfirmed(_unconfirmedAcks.Dequeue().Letter, ack.Receipt);
        while (_working < 3 && Core.Consumers.TryTake(_inbox, Now, out Delivered next))
            Handle(_inbox, next);
    }

    private void Consume() =>
        _inbox = Core.Consumers.Open(new Consume(0, queue, Network.Random.Pick(1, 5, 100), int.MaxValue, Exclusive: false));

    private void Handle(PrefetchBuffer inbox, Delivered delivered)
    {
        SeededRandom random = Network.Random;
        Letter letter = Letter.Read(delivered.Body.Span) ?? throw Network.Broken($"{Name} got a damaged body.");
        if (queue == "dead")
            book.NoteDeath(letter, delivered.Receipt, DeadLetterHistory.Read(delivered.History));
        else
            book.NoteDelivery(letter, delivered.Receipt);

        (Handled, _working) = (Handled + 1, _working + 1);
        RunAfter(random.Milliseconds(0.1, random.Chance(0.01) ? 10_000 : 50), () =>
        {
            Disposition disposition = queue == "dead" || random.Chance(0.7)
                ? Disposition.Acknowledge
                : random.Pick(Disposition.Requeue, Disposition.Requeue, Disposition.Reject);
            if (queue != "dead")
                book.NoteDecision(letter, disposition);
            Core.Consumers.Settle(inbox, delivered.Receipt, disposition);
            _working--;
            if (disposition == Disposition.Acknowledge)
                _unconfirmedAcks.Enqueue((letter, delivered.Receipt, Core.Outbox.Control.Saved));
            if (random.Chance(0.02))
            {
                Core.Consumers.Cancel(_inbox, releases: random.Chance(0.5));
                Consume();
            }
        });
    }
}
