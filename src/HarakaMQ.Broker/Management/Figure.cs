namespace HarakaMQ.Broker.Management;

/// <summary>One number about the whole broker.</summary>
/// <param name="Instrument">Its name in the <c>Meter</c>.</param>
/// <param name="Series">Its name at <c>/metrics</c>. A counter's ends in <c>_total</c>.</param>
/// <param name="Unit">As OpenTelemetry writes it.</param>
/// <param name="Help">What it means.</param>
/// <param name="Read">Its value.</param>
internal sealed record Figure(string Instrument, string Series, string Unit, string Help, Func<Overview, long> Read)
{
    private const string Message = "{message}";
    private const string Datagram = "{datagram}";

    // OpenTelemetry has names for what is sent and consumed, and for nothing else that a broker knows.
    public static readonly Figure[] All =
    [
        new("messaging.client.sent.messages", "haraka_messages_published_total", Message,
            "Messages committed.", it => it.Messages.Published),
        new("messaging.client.consumed.messages", "haraka_messages_delivered_total", Message,
            "Messages given to consumers, once for each queue and attempt.", it => it.Messages.Delivered),
        new("haraka.messages.acknowledged", "haraka_messages_acknowledged_total", Message,
            "Messages that consumers acknowledged.", it => it.Messages.Acknowledged),
        new("haraka.messages.at_most_once", "haraka_messages_at_most_once_total", Message,
            "Messages that this broker took to pass on at most once.", it => it.Messages.AtMostOnce),
        new("haraka.messages.unrouted", "haraka_messages_unrouted_total", Message,
            "Messages that matched no queue.", it => it.Messages.Unrouted),
        new("haraka.messages.given_up", "haraka_messages_given_up_total", Message,
            "Messages that expired, went over a queue's limit, or were rejected or parked.", it => it.Messages.GivenUp),
        new("haraka.messages.dropped", "haraka_messages_dropped_total", Message,
            "Of those given up, the ones that were neither parked nor dead-lettered to a queue.", it => it.Incidents.Dropped),
        new("haraka.messages.deleted", "haraka_messages_deleted_total", Message,
            "Messages that were purged, or deleted with their queue.", it => it.Incidents.Deleted),
        new("haraka.commands.refused", "haraka_commands_refused_total", "{command}",
            "Publishes, subscriptions and declarations that were refused.", it => it.Incidents.Refused),
        new("haraka.keys.rejected", "haraka_keys_rejected_total", "{call}",
            "Calls that were turned away for a wrong, missing or revoked key.", it => it.Incidents.KeysRejected),
        new("haraka.clients.blocked", "haraka_clients_blocked_total", "{block}",
            "Times that a client began to wait for room.", it => it.Incidents.Blocked),
        new("haraka.bindings.narrowed", "haraka_bindings_narrowed_total", "{binding}",
            "Bindings that were removed because their key no longer covers them.", it => it.Incidents.Unbound),
        new("haraka.connections.ended", "haraka_connections_ended_total", "{connection}",
            "TCP connections that were ended for breaking their protocol or a limit.", it => it.Incidents.Disconnected),
        new("haraka.messages.ready", "haraka_messages_ready", Message, "Messages that wait in queues, not parked.", it => it.Queues.Ready),
        new("haraka.messages.unacked", "haraka_messages_unacked", Message, "Messages that consumers hold.", it => it.Queues.Unacked),
        new("haraka.messages.parked", "haraka_messages_parked", Message,
            "Messages on which handlers kept failing.", it => it.Queues.Parked),
        new("haraka.messages.retained", "haraka_messages_retained", Message, "Topics with a retained value.", it => it.Retained),
        new("haraka.queues", "haraka_queues", "{queue}", "Queues and subscriptions.", it => it.Queues.Count),
        new("haraka.queues.unattended", "haraka_queues_unattended", "{queue}",
            "Queues with messages and no consumer.", it => it.Queues.Unattended),
        new("haraka.consumers", "haraka_consumers", "{consumer}", "Active consumers.", it => it.Queues.Consumers),
        new("haraka.groups", "haraka_groups", "{group}", "Groups.", it => it.Queues.Groups),
        new("haraka.groups.readers", "haraka_group_readers", "{consumer}", "Readers of groups.", it => it.Queues.GroupReaders),
        new("haraka.history.messages", "haraka_history_messages", Message, "Messages that histories keep.", it => it.History.Messages),
        new("haraka.history.size", "haraka_history_bytes", "By", "The size of the bundles that they keep.", it => it.History.Bytes),
        new("haraka.clients", "haraka_clients", "{client}", "Clients that are remembered.", it => it.Clients),
        new("haraka.sessions", "haraka_sessions", "{session}", "Sessions at this broker.", it => it.Sessions),
        new("haraka.connections.mqtt", "haraka_mqtt_connections", "{connection}", "Of those, MQTT's.", it => it.MqttConnections),
        new("haraka.connections.amqp", "haraka_amqp_connections", "{connection}", "Of those, AMQP's.", it => it.AmqpConnections),
        new("haraka.sites", "haraka_sites", "{site}", "Sites that this broker remembers as their hub.", it => it.Sites),
        new("haraka.uplink.waiting", "haraka_uplink_waiting", "1", "1 while the hub is out of reach, refuses or is full.",
            it => it.Uplink?.Problem is null ? 0 : 1),
        new("haraka.uplink.messages", "haraka_uplink_messages", Message, "Messages that the hub has yet to confirm.",
            it => it.Uplink?.Messages ?? 0),
        new("haraka.uplink.size", "haraka_uplink_bytes", "By", "Their size on the disk.", it => it.Uplink?.Bytes ?? 0),
        new("haraka.uplink.age", "haraka_uplink_oldest_seconds", "s", "The age of the oldest.",
            it => (long)(it.Uplink?.OldestSeconds ?? 0)),
        new("haraka.disk.used", "haraka_disk_used_bytes", "By", "The size of the logs.", it => it.Disk.UsedBytes),
        new("haraka.disk.limit", "haraka_disk_limit_bytes", "By", "MaxDiskBytes.", it => it.Disk.MaxBytes),
        new("haraka.disk.free", "haraka_disk_free_bytes", "By", "Free space on the data folder's disk.", it => it.Disk.FreeBytes),
        new("haraka.datagrams.received", "haraka_datagrams_received_total", Datagram, "Datagrams received.", it => it.Datagrams.Received),
        new("haraka.datagrams.sent", "haraka_datagrams_sent_total", Datagram, "Datagrams sent.", it => it.Datagrams.Sent),
        new("haraka.datagrams.dropped", "haraka_datagrams_dropped_total", Datagram,
            "Datagrams that were bad or over a limit.", it => it.Datagrams.Dropped),
        new("haraka.healthy", "haraka_healthy", "1", "1 while publishes are being confirmed.", it => it.Trouble is null ? 1 : 0),
    ];

    public bool IsCounter => Series.EndsWith("_total", StringComparison.Ordinal);
}
