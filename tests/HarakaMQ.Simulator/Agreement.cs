using HarakaMQ.Broker.Queues;
using HarakaMQ.Broker.State;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Simulator;

/// <summary>Checks that every broker, in every life, has the same state after the same cut.</summary>
internal sealed class Agreement(World world)
{
    private readonly Dictionary<long, (string Broker, string State)> _firstSeen = [];
    private readonly Dictionary<BrokerMachine, CutId> _checked = [];

    public void Check(BrokerMachine broker)
    {
        CutId cut = broker.Journal.AppliedCut;
        if (_checked.GetValueOrDefault(broker) == cut)
            return;

        _checked[broker] = cut;
        string state = $"{cut} {Describe(broker.State)}";
        if (!_firstSeen.TryAdd(cut.Index, (broker.Name, state)) && _firstSeen[cut.Index] is var first && first.State != state)
            throw world.Broken($"{broker.Name} and {first.Broker} differ:\n{state}\n{first.State}");
    }

    private static string Describe(BrokerState state) => string.Join('\n', [
        $"{state.Time} {state.LastQueueId} {state.Retained.All.Count} {state.BindingCount}",
        .. state.Clients.Values.OrderBy(client => client.Name, StringComparer.Ordinal).Select(Describe),
        .. state.Queues.Values.OrderBy(queue => queue.Id).Select(Describe)]);

    private static string Describe(ClientRecord client) =>
        $"{client.Name} {client.Run} {client.Host} {client.Attempt} {client.LapsedAt} {client.ResetAt} "
        + $"{client.Outcomes.Count} {client.Will is null} "
        + $"{client.Receiver(StreamKind.Control).Applied(client.Run)} {client.Receiver(StreamKind.Publishes).Applied(client.Run)} "
        + string.Join(
            ' ', client.Consumers.Values.OrderBy(it => it.Id).Select(it => $"{it.Id}:{it.State}:{it.Sequence}:{it.HeldMessages}"));

    private static string Describe(SmartQueue queue) =>
        $"{queue.Id} {queue.Name} {queue.NextOffset} {queue.Ready} {queue.Unacked} " + string.Join(' ', queue.Deliveries.Unsettled.Select(
            it => $"{it.Offset}:{it.Span.Record.Position}:{it.DeliveryCount}:{it.Holder?.Client.Name}:{it.Sequence}"));
}
