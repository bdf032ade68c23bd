using HarakaMQ.Broker.Queues;
using HarakaMQ.Broker.Routing;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.UdpTransport.GuaranteedDelivery;

namespace HarakaMQ.Broker.State;

/// <summary>Applies the comings and goings of clients: which run is the latest, and what ends when a run does.</summary>
internal sealed class ClientRuns(BrokerState state, ConsumerCommands consumers, Router router)
{
    public ClientRecord Greet(ReadOnlySpan<char> name, Arrival arrival)
    {
        if (state.FindClient(name) is not { } client)
        {
            client = new ClientRecord(name.ToString()) { Run = arrival.Run };
            state.Clients.Add(client.Name, client);
        }

        if (client.SupersededRuns.Contains(arrival.Run))
            return client;

        if (arrival.Run != client.Run)
        {
            if (client.SupersededRuns.Count == ClientRecord.RememberedSupersededRuns)
                client.SupersededRuns.RemoveAt(0);
            client.SupersededRuns.Add(client.Run);
            (client.Run, client.ResetAt, client.LapsedAt) = (arrival.Run, 0, 0);
        }

        if (arrival.WasForgotten && client.ResetAt == 0)
            client.ResetAt = state.Time;
        (client.Address, client.LeaseSeconds) = (arrival.Address, arrival.LeaseSeconds);
        if (!arrival.HasEarlierAcks)
            HandOver(client);
        return client;
    }

    public void NoteBundle(ClientRecord client, StreamKind stream, BundleHeader header, Admission admission)
    {
        if (admission.WasForgotten && client.ResetAt == 0)
            client.ResetAt = state.Time;

        // A run sends nothing of its own until the control commands of earlier ones are confirmed.
        if (header.Run == client.Run)
            HandOver(client);
        if (client.Outcomes.Count > 0)
            ForgetSeenOutcomes(client, stream, header);
    }

    public void SetWill(ClientRecord client, MessageSpan? will)
    {
        if (client.Will is { } old)
            state.Context.LogUse.Release(old.Position, 1);
        if (will is { } span)
            state.Context.LogUse.Retain(span.Position, 1);
        client.Will = will;
    }

    public Reply? Close(ClientRecord client, Close command)
    {
        client.IsGoneForGood |= command.ForGood;
        SetWill(client, null);
        EndPresence(client);
        return null;
    }

    public void Lapse(ClientRecord client)
    {
        EndPresence(client);
        client.LapsedAt = state.Time;
    }

    public void Forget(ClientRecord client)
    {
        EndPresence(client);
        client.Subscriptions.Values.ToList().ForEach(state.RemoveQueue);
        state.Clients.Remove(client.Name);
    }

    // A client moves on to another run only when it has seen the last one confirmed to its end.
    private static void ForgetSeenOutcomes(ClientRecord client, StreamKind stream, BundleHeader header) =>
        client.Outcomes.RemoveAll(outcome => outcome.Stream == stream && (outcome.Run != header.Run || outcome.Last <= header.Confirmed));

    // Not before the earlier run's acks are in, or messages that it had handled would be given out again.
    private void HandOver(ClientRecord client)
    {
        if (client.PresentRun != client.Run)
            EndPresence(client);
        client.PresentRun = client.Run;
    }

    private void EndPresence(ClientRecord client)
    {
        if (!client.IsPresent)
            return;

        client.Consumers.Values.OrderBy(consumer => consumer.Id).ToList().ForEach(consumers.Release);
        client.ExclusiveQueues.Values.ToList().ForEach(state.RemoveQueue);
        if (client.Will is { } will)
            router.PublishWill(will);
        SetWill(client, null);
    }
}
