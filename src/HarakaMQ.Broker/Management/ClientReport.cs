using HarakaMQ.Broker.Hosting;
using HarakaMQ.Broker.Links;
using HarakaMQ.Broker.Queues;
using HarakaMQ.Broker.State;
using HarakaMQ.Primitives;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Management;

/// <summary>Searches, sorts and pages the clients.</summary>
internal static class ClientReport
{
    public static readonly string[] Sorts = ["pending", "name", "seen", "roundTrip", "loss"];

    private const int ClientsPerLook = 512;
    private static readonly TimeSpan ActiveWithin = TimeSpan.FromSeconds(5);

    public static Page<ClientRow> List(StateReader window, PageQuery query)
    {
        using Ranking<ClientRecord> ranking = window.Look((board, _) =>
        {
            var all = new Ranking<ClientRecord>(client => client.Name);
            foreach (ClientRecord client in board.Journal.State.Clients.Values)
                all.Add(client, 0);
            return all;
        });
        if (query.Search != "")
            ranking.Keep(client => client.Label.Contains(query.Search, StringComparison.OrdinalIgnoreCase));

        // From one moment, or clients that were ranked later would seem to have been silent for longer.
        Instant? start = null;
        for (int next = 0; next < ranking.Count && query.Sort != "name";)
        {
            next = window.Look((board, now) =>
            {
                int end = Math.Min(next + ClientsPerLook, ranking.Count);
                for (int index = next; index < end; index++)
                    ranking[index].Key = KeyOf(board, start ??= now, ranking[index].Item, query.Sort);
                return end;
            });
        }

        ClientRecord[] page = ranking.Select(query);
        return new Page<ClientRow>(
            ranking.Count, query.Offset, window.Look((board, now) => Array.ConvertAll(page, client => Describe(board, now, client))));
    }

    private static double KeyOf(Switchboard board, Instant now, ClientRecord client, string sort) => sort switch
    {
        "seen" => board.SilenceOf(client, now).TotalSeconds,
        "roundTrip" => MeasuredSession(board, client)?.RoundTrip.TotalSeconds ?? -1,
        "loss" => MeasuredSession(board, client)?.Loss ?? -1,
        _ => Waiting(client) + Unacked(client),
    };

    private static ClientRow Describe(Switchboard board, Instant now, ClientRecord client)
    {
        (Session? session, Session? measured) = (board.Find(client.Name)?.Session, MeasuredSession(board, client));
        TimeSpan silence = board.SilenceOf(client, now);
        return new ClientRow(
            client.Label, client.Consumers.Count > 0 ? "listening" : silence < ActiveWithin ? "active" : "away",
            Math.Round(silence.TotalSeconds, 3), (session?.Peer ?? client.Address) is { Port: not 0 } address ? address.ToString() : null,
            board.Journal.ClusterConfig?.Members.FirstOrDefault(member => member.Id == client.Host)?.Name, measured?.RoundTrip.TotalMilliseconds,
            measured?.Loss, Waiting(client), Unacked(client),
            client.Subscriptions.Count + client.ExclusiveQueues.Values.Count(queue => queue.Filter is not null));
    }

    // A client that only publishes may never acknowledge a packet of the broker's.
    private static Session? MeasuredSession(Switchboard board, ClientRecord client) =>
        board.Find(client.Name)?.Session is { RoundTrip.Ticks: > 0 } session ? session : null;

    private static long Waiting(ClientRecord client)
    {
        long waiting = 0;
        foreach ((_, SmartQueue queue) in client.Subscriptions)
            waiting += queue.Ready;
        foreach ((_, SmartQueue queue) in client.ExclusiveQueues)
            waiting += queue.Ready;
        return waiting;
    }

    private static long Unacked(ClientRecord client)
    {
        long held = 0;
        foreach ((_, Consumer consumer) in client.Consumers)
            held += consumer.HeldMessages;
        return held;
    }
}
