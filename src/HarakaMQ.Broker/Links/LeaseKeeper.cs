using HarakaMQ.Broker.State;
using HarakaMQ.UdpTransport;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Broker.Links;

/// <summary>
/// Turns silence into records: consumers lapse, and at last a client is forgotten. Being heard is not logged, so that an
/// idle broker writes nothing, and a restart therefore renews every lease.
/// </summary>
internal sealed class LeaseKeeper(Journal journal, Switchboard board, BrokerOptions options, ILogger logger)
{
    private readonly Dictionary<ClientRecord, long> _heardAt = [];
    private long? _startedAt;
    private long _lastAppended;

    public void Sweep(Instant now)
    {
        long time = journal.StampAt(now);
        long startedAt = _startedAt ??= time;
        bool mayAppend = _lastAppended < journal.Applied;
        foreach (ClientRecord client in journal.State.Clients.Values)
        {
            ClientLink? link = board.Find(client.Name);
            if (link is not null)
                _heardAt[client] = journal.StampAt(link.Session.LastHeard);

            bool wasHeard = _heardAt.TryGetValue(client, out long heardAt);
            TimeSpan silence = TimeSpan.FromMicroseconds(time - Math.Max(heardAt, client.LastSeen));
            if (client.Consumers.Count == 0)
            {
                if (silence >= options.ClientValidity && link is null && mayAppend)
                    Forget(now, client);
                continue;
            }

            silence = Durations.Min(silence, TimeSpan.FromMicroseconds(time - startedAt));
            var lease = TimeSpan.FromSeconds(client.LeaseSeconds);
            if (silence >= lease && mayAppend)
                Lapse(now, client, link);
            else if (silence >= lease / 2 || !wasHeard || (link is null && client.Consumers.Values.Any(consumer => consumer.HeldMessages > 0)))
                board.Listener.Nudge(client.Address, client.Run);
        }
    }

    // With its session gone, the client can only come back through a hello, whose answer tells it of the lapse.
    private void Lapse(Instant now, ClientRecord client, ClientLink? link)
    {
        if (link is not null)
            board.Listener.Close(link.Session);
        _lastAppended = journal.Append(now, new LogRecord { Kind = RecordKind.Lapse, Client = client.Name });
    }

    private void Forget(Instant now, ClientRecord client)
    {
        if (client.QueueCount > 0)
            logger.LogClientForgotten(client.Name, client.QueueCount, options.ClientValidity);
        _heardAt.Remove(client);
        _lastAppended = journal.Append(now, new LogRecord { Kind = RecordKind.Forget, Client = client.Name });
    }
}
