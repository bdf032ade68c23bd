using HarakaMQ.Engine.Model.State;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Access;

namespace HarakaMQ.Broker.Management;

/// <summary>Searches, sorts and pages the clients.</summary>
internal static class ClientReport
{
    public static readonly string[] Sorts = ["pending", "name", "seen", "roundTrip", "loss"];

    private const int ClientsPerLook = 512;
    private static readonly TimeSpan ActiveWithin = TimeSpan.FromSeconds(5);

    public static Page<ClientRow> List(StateReader reader, PageQuery query)
    {
        using Ranking<IClientView> ranking = reader.Look((view, _) =>
        {
            var all = new Ranking<IClientView>(client => client.Name);
            foreach (IClientView client in view.State.Clients)
                all.Add(client, 0);
            return all;
        });
        if (query.Search != "")
            ranking.Keep(client => client.Label.Contains(query.Search, StringComparison.OrdinalIgnoreCase));

        // From one moment, or clients that were ranked later would seem to have been silent for longer.
        Instant? start = null;
        for (int next = 0; next < ranking.Count && query.Sort != "name";)
        {
            next = reader.Look((view, now) =>
            {
                int end = Math.Min(next + ClientsPerLook, ranking.Count);
                for (int index = next; index < end; index++)
                    ranking[index].Key = KeyOf(view, start ??= now, ranking[index].Item, query.Sort);
                return end;
            });
        }

        IClientView[] page = ranking.Select(query);
        return new Page<ClientRow>(
            ranking.Count, query.Offset, reader.Look((view, now) => Array.ConvertAll(page, client => Describe(view, now, client))));
    }

    private static double KeyOf(BrokerView view, Instant now, IClientView client, string sort) => sort switch
    {
        "seen" => view.Engine.SilenceOf(client, now).TotalSeconds,
        "roundTrip" => MeasuredPath(view, client)?.RoundTrip.TotalSeconds ?? double.NaN,
        "loss" => MeasuredPath(view, client)?.Loss ?? double.NaN,
        _ => client.Waiting + client.Unacked,
    };

    public static ClientRow Describe(BrokerView view, Instant now, IClientView client)
    {
        NetworkPath? measured = MeasuredPath(view, client);
        PeerAddress address = view.Engine.PathOf(client)?.Peer ?? client.LastAddress;
        TimeSpan silence = view.Engine.SilenceOf(client, now);
        return new ClientRow(
            client.Label,
            client.ConsumerCount > 0 ? "listening"
                : silence < ActiveWithin || client is { Mqtt: not null, IsPresent: true } ? "active" : "away",
            Math.Round(silence.TotalSeconds, 3), address.Port == 0 ? null : address.ToString(), view.Engine.HostOf(client),
            measured?.RoundTrip.TotalMilliseconds, measured?.Loss, client.Waiting, client.Unacked, client.SubscriptionCount,
            client.KeyId == 0 ? null : KeyIds.Show(client.KeyId), view.State.Revoked.Covers(client.Key, client.KeyId),
            Scope.IsMqtt(client.Name) ? "mqtt" : Scope.IsAmqp(client.Name) ? "amqp" : Scope.IsLink(client.Name) ? "uplink" : "haraka");
    }

    // A client that only publishes may never acknowledge a packet of the broker's.
    private static NetworkPath? MeasuredPath(BrokerView view, IClientView client) =>
        view.Engine.PathOf(client) is { RoundTrip.Ticks: > 0 } path ? path : null;
}
