using HarakaMQ.Broker.Cluster.Consensus;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Simulator;

/// <summary>
/// Checks that every broker, in every life, has the same state after the same cut, and that no cut is applied before two have synced
/// it and its records. A fault would show the latter only if it struck within milliseconds.
/// </summary>
internal sealed class Agreement(World world)
{
    private readonly Dictionary<long, (string Broker, string State)> _firstSeen = [];
    private readonly Dictionary<BrokerMachine, CutId> _checked = [];

    // Each member's logs as they last were, also if it has died or lost its disk since.
    private readonly Dictionary<ulong, (Journal Journal, CutLog Cuts)> _members = [];

    // How far each member has ever synced each log. The copies of a removed member's log are deleted, while it may still replay old cuts.
    private readonly Dictionary<(ulong Member, ulong Origin), long> _synced = [];

    public void Check(BrokerMachine broker)
    {
        if (!world.IsCluster)
            return;

        _members[broker.Journal.Self] = (broker.Journal, broker.Node.Cuts);
        foreach (MemberLog copy in broker.Journal.Logs.All)
        {
            (ulong, ulong) key = (broker.Journal.Self, copy.Origin);
            _synced[key] = Math.Max(_synced.GetValueOrDefault(key), copy.Log.Synced);
            if (copy.Origin != broker.Journal.Self && copy.Log.End > _members.GetValueOrDefault(copy.Origin).Journal?.Log.Synced)
                throw world.Broken($"{broker.Name} has a record that its origin has not synced.");
        }

        CutId cut = broker.Journal.AppliedCut;
        if (!broker.Journal.IsAtRest || broker.Node.HasDiscardedState || _checked.GetValueOrDefault(broker) == cut)
            return;

        _checked[broker] = cut;
        if (!_firstSeen.ContainsKey(cut.Index) && cut != Seed.Cut)
            CheckMajority(broker.Journal);

        string state = $"{cut} {Describe(broker.State)}";
        if (!_firstSeen.TryAdd(cut.Index, (broker.Name, state)) && _firstSeen[cut.Index] is var first && first.State != state)
            throw world.Broken($"{broker.Name} and {first.Broker} differ:\n{state}\n{first.State}");
    }

    private void CheckMajority(Journal journal)
    {
        world.Require(
            _members.Values.Count(member => member.Cuts.HasSynced(journal.AppliedCut)) > 1, "A cut was applied that only one had synced.");
        foreach (ulong origin in journal.ClusterConfig?.Members.Select(member => member.Id) ?? [])
        {
            long end = journal.AppliedIn(origin);
            world.Require(
                end == LogFormat.FirstPosition || _members.Keys.Count(member => HasSynced(member, origin, end)) > 1,
                "A record was applied that only one had synced.");
        }
    }

    private bool HasSynced(ulong member, ulong origin, long end) =>
        _members[member].Journal.Logs.Find(origin)?.Log.Synced >= end || _synced.GetValueOrDefault((member, origin)) >= end;

    private static string Describe(BrokerState state) => string.Join('\n', [
        $"{state.Time} {state.LastQueueId} {state.Retained.All.Count} {state.BindingCount}",
        .. state.Clients.Values.OrderBy(client => client.Name, StringComparer.Ordinal).Select(Describe),
        .. state.Queues.Values.OrderBy(queue => queue.Id).Select(Describe)]);

    private static string Describe(ClientRecord client) =>
        $"{client.Name} {client.Run} {client.Host} {client.Attempt} {client.LeaseExpiredAt} {client.ResetAt} "
        + $"{client.Results.Count} {client.Will is null} {client.KeyId} {client.Mqtt?.Sequence} "
        + $"{client.Receiver(StreamKind.Control).Applied(client.Run)} {client.Receiver(StreamKind.Publishes).Applied(client.Run)} "
        + string.Join(
            ' ', client.Consumers.Values.OrderBy(it => it.Id).Select(it => $"{it.Id}:{it.State}:{it.Sequence}:{it.HeldMessages}"));

    private static string Describe(SmartQueue queue) =>
        $"{queue.Id} {queue.Name} {queue.NextOffset} {queue.Ready} {queue.Unacked} " + string.Join(' ', queue.Deliveries.Unsettled.Select(
            it => $"{it.Offset}:{it.Span.Record.Position}:{it.DeliveryCount}:{it.Holder?.Client.Name}:{it.Sequence}"))
        + string.Concat(queue.Group?.Partitions.Select(it => $" {it.Backlog.Count}/{it.Window}") ?? []);
}
