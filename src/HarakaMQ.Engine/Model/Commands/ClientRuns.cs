using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.Commands;

/// <summary>Applies clients' connects, closes and lease expiries: tracks each client's latest run, and cleans up when a run ends.</summary>
internal sealed class ClientRuns(BrokerState state, ConsumerCommands consumers, Router router)
{
    /// <summary>
    /// Whether a record takes effect, rather than being fenced. One that an isolated broker appended may be committed long after its client
    /// has moved on, and must then neither repeat a command nor put an old run in a newer one's place.
    /// </summary>
    public static bool TakesEffect(in LogRecord record, ulong origin, ClientRecord? client)
    {
        ConnectRecord connect = record.ConnectRecord;
        if (client is null)
            return record.Kind == RecordKind.Hello && !connect.WasKnown && !connect.Continues;

        return record.Kind switch
        {
            RecordKind.Bundle => origin == client.Host && client.ThrottledAt == 0,
            RecordKind.ReleaseResults => true,
            RecordKind.Hello when origin == client.Host => true,
            RecordKind.Hello when connect.Continues => false,
            RecordKind.Hello when connect.Run == client.Run => connect.Attempt > client.Attempt,
            RecordKind.Hello => connect.Predecessor == client.Run || client.ArrivedAt <= record.Seen,
            _ => client.LastSeen <= record.Seen,
        };
    }

    /// <summary>Loads a client's will if a record of this kind may publish it. False while it is being loaded.</summary>
    public bool TryLoadWill(ClientRecord client, RecordKind kind)
    {
        bool mayEndPresence = kind != RecordKind.Bundle || client.PresentRun != client.Run;
        return client.Will is not { } will || !mayEndPresence || router.TryLoad(will);
    }

    public ClientRecord Connect(in LogRecord record, ulong origin)
    {
        ConnectRecord connect = record.ConnectRecord;
        ClientRecord? client = state.FindClient(record.Client);
        bool showsLoss = ClientRecord.HasLostState(client, connect);
        if (client is null)
        {
            client = new ClientRecord(record.Client.ToString()) { Run = connect.Run };
            state.AddClient(client);
        }

        bool isOlderAttempt = connect.Run == client.Run && connect.Attempt < client.Attempt;
        if (client.SupersededRuns.Contains(connect.Run) || isOlderAttempt)
            return client;

        if (connect.Run != client.Run)
        {
            if (client.SupersededRuns.Count == ClientRecord.RememberedSupersededRuns)
                client.SupersededRuns.RemoveAt(0);
            client.SupersededRuns.Add(client.Run);

            client.Run = connect.Run;
            client.LeaseExpiredAt = 0;

            // Keep a reset that the previous run never heard of, so that this run is told.
            client.ResetAt = client.ResetAt > client.LastSeen ? client.ResetAt : 0;
        }

        // A session that began before the throttle may have sent bundles that follow the gap.
        if (record.Seen >= client.ThrottledAt)
            client.ThrottledAt = 0;
        if (showsLoss && client.ResetAt == 0)
            client.ResetAt = state.Time;
        client.Host = origin;
        client.Attempt = connect.Attempt;
        client.ArrivedAt = state.Time;
        client.Address = connect.Address;
        client.LeaseSeconds = connect.LeaseSeconds;
        if (!connect.HasEarlierAcks)
            TransferPresence(client);
        return client;
    }

    public void NoteBundle(ClientRecord client, StreamKind stream, BundleHeader header, Admission admission)
    {
        if (admission.WasForgotten && client.ResetAt == 0)
            client.ResetAt = state.Time;

        // A run sends nothing of its own until the broker has the control commands of earlier ones.
        if (header.Run == client.Run)
            TransferPresence(client);
        if (client.Results.Count > 0 && !header.IsAhead)
            ForgetSeenResults(client, stream, header);
    }

    /// <summary>A client confirms only whole bundles, so one that was throttled within a bundle could never free its results itself.</summary>
    public void ReleaseResults(ClientRecord client, StreamKind stream, ulong run, long through) =>
        state.RemoveResults(client, result => result.Stream == stream && result.Run == run && result.Last <= through);

    public void SetWill(ClientRecord client, MessageSpan? will)
    {
        if (client.Will is { } old)
            state.Context.LogUse.Release(old.Record, 1);
        if (will is { } span)
            state.Context.LogUse.Retain(span.Record, 1);
        client.Will = will;
    }

    public Reply? Close(ClientRecord client, Close command)
    {
        client.IsGoneForGood |= command.ForGood;
        SetWill(client, null);
        EndPresence(client);
        return null;
    }

    public void ExpireLease(ClientRecord client)
    {
        EndPresence(client);
        client.LeaseExpiredAt = state.Time;
    }

    /// <summary>
    /// Removes all that a key's clients have, without publishing their wills. If the key is allowed again, they are told of the loss.
    /// </summary>
    public void Revoke(string key)
    {
        if (state.Revoked.Count >= Limits.MaxRevokedKeys || !state.Revoked.Add(key))
            return;

        foreach (ClientRecord client in state.Clients.Values.Where(it => it.Key == key).OrderBy(it => it.Name, StringComparer.Ordinal))
        {
            SetWill(client, null);
            EndPresence(client);
            client.Subscriptions.Values.OrderBy(queue => queue.Id).ToList().ForEach(state.RemoveQueue);
            client.ReadQueues.Clear();
            if (state.Version.HasResultQuota)
                state.RemoveResults(client, _ => true);
            client.ResetAt = state.Time;
        }

        // Remove the key's own queues too: they could go on collecting messages, and publish by dead-lettering.
        state.Queues.Values.Where(queue => queue.Filter is null && Scope.Owns(key, queue.Name)).OrderBy(queue => queue.Id).ToList()
            .ForEach(state.RemoveQueue);
        foreach (Exchange exchange in state.Exchanges.Values.Where(exchange => Scope.Owns(key, exchange.Name)).ToList())
        {
            exchange.Bindings.ToList().ForEach(state.Unbind);
            state.RemoveExchange(exchange);
        }
    }

    public void Forget(ClientRecord client)
    {
        EndPresence(client);
        client.Subscriptions.Values.ToList().ForEach(state.RemoveQueue);
        state.RemoveClient(client);
    }

    // A bundle that is not ahead says that the runs before its own were seen confirmed to their ends.
    private void ForgetSeenResults(ClientRecord client, StreamKind stream, BundleHeader header) =>
        state.RemoveResults(client, result => result.Stream == stream
            && (result.Run == header.Run ? result.Last <= header.Confirmed : client.Receiver(stream).Precedes(result.Run, header.Run)));

    // Ends the previous run's consumers. Call only once its acks are in, or messages that it had handled would be delivered again.
    private void TransferPresence(ClientRecord client)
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
