using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.FrontEnds.Amqp;

/// <summary>What a client says of itself.</summary>
internal sealed record ClientProfile(string? Name, bool TakesCancels, bool TakesBlocked, bool SharesPrefetch)
{
    public string User { get; init; } = "";

    public static ClientProfile Read(ReadOnlyMemory<byte> properties)
    {
        Dictionary<string, object?> table = HeaderTable.Read(properties);
        Dictionary<string, object?> can =
            HeaderTable.Read(table.GetValueOrDefault("capabilities") is OpaqueValue nested ? Convert.FromHexString(nested.Hex) : default);

        // Celery reads a prefetch count as the specification does, for its whole channel, unless the server calls itself RabbitMQ.
        return new ClientProfile(
            table.GetValueOrDefault("connection_name") as string,
            TakesCancels: can.GetValueOrDefault("consumer_cancel_notify") is true,
            TakesBlocked: can.GetValueOrDefault("connection.blocked") is true,
            SharesPrefetch: table.GetValueOrDefault("product") is "py-amqp");
    }
}
