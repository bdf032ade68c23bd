using HarakaMQ.Broker.State;
using HarakaMQ.UdpTransport;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Broker.Links;

/// <summary>
/// Turns silence into records: a lease lapses, and at last a client is forgotten. Being heard is not logged, so that an
/// idle broker writes nothing, and a restart therefore renews every lease.
/// </summary>
internal sealed class LeaseKeeper(Journal journal, Switchboard board, BrokerOptions options, ILogger logger)
{
    private readonly Dictionary<ClientRecord, long> _heardAt = [];
    private long? _startedAt;
    private long? _sweptAt;
    private long _lastAppended;

    public void Sweep(Instant now)
    {
        long time = journal.StampAt(now);
        long startedAt = _startedAt ??= time;
        (long sweptAt, _sweptAt) = (_sweptAt ?? time, time);
        bool mayAppend = _lastAppended < journal.Applied;
        foreach (ClientRecord client in journal.State.Clients.Values)
        {
            ClientLink? link = board.Find(client.Name);
            if (link is not null)
                _heardAt[client] = journal.StampAt(link.Session.LastHeard);

            bool wasHeard = _heardAt.TryGetValue(client, out long heardAt);
            TimeSpan silence = TimeSpan.FromMicroseconds(time - Math.Max(heardAt, client.LastSeen));
            if (!client.IsPresent)
            {
                if (silence >= (client.IsGoneForGood ? TimeSpan.Zero : options.ClientValidity) && link is null && mayAppend)
                    Forget(now, client);
                else if (link is null && IsWorthWaking(client, silence, TimeSpan.FromMicroseconds(time - sweptAt)))
                    board.Listener.Nudge(client.Address, client.Run);
                continue;
            }

            silence = Durations.Min(silence, TimeSpan.FromMicroseconds(time - startedAt));
            var lease = TimeSpan.FromSeconds(client.LeaseSeconds);
            if (silence >= lease && mayAppend)
            {
                Lapse(now, client, link);
            }
            else if (silence >= lease / 2 || !wasHeard
                || (link is null && client.Consumers.Values.Any(consumer => consumer.HeldMessages > 0)))
            {
                board.Listener.Nudge(client.Address, client.Run);
            }
        }
    }

    // A subscriber that sends no keep-alives cannot know that it lapsed. It is nudged each time its silence has grown by a tenth.
    private static bool IsWorthWaking(ClientRecord client, TimeSpan silence, TimeSpan sinceLastSweep) =>
        client.LastSeen == client.LapsedAt
        && (int)Math.Log(1 + silence.TotalSeconds, 1.1) != (int)Math.Log(1 + Math.Max(0, (silence - sinceLastSweep).TotalSeconds), 1.1)
        && client.Subscriptions.Values.Any(queue => queue.Ready > 0);

    // With its session gone, the client can only come back through a hello, whose answer tells it of the lapse.
    private void Lapse(Instant now, ClientRecord client, ClientLink? link)
    {
        if (link is not null)
            board.Listener.Close(link.Session);
        _lastAppended = journal.Append(now, new LogRecord { Kind = RecordKind.Lapse, Client = client.Name });
    }

    private void Forget(Instant now, ClientRecord client)
    {
        if (client.Subscriptions.Count > 0)
            logger.LogClientForgotten(client.Name, client.Subscriptions.Count, options.ClientValidity);
        _heardAt.Remove(client);
        _lastAppended = journal.Append(now, new LogRecord { Kind = RecordKind.Forget, Client = client.Name });
    }
}
