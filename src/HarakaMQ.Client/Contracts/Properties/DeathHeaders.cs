using System.Text;
using HarakaMQ.Protocol;

namespace HarakaMQ.Client.Contracts.Properties;

/// <summary>The headers that RabbitMQ adds to a dead-lettered message, and a parked message's exception.</summary>
internal static class DeathHeaders
{
    public static void Add(IDictionary<string, object?> headers, DeadLetterHistory history, string? originalExpiration)
    {
        headers["x-death"] = history.Deaths.Select(object? (death) =>
        {
            var table = new Dictionary<string, object?>
            {
                ["count"] = death.Count,
                ["reason"] = Encoding.UTF8.GetBytes(death.Reason),
                ["queue"] = Encoding.UTF8.GetBytes(death.Queue),
                ["time"] = new AmqpTimestamp(death.UnixSeconds),
                ["exchange"] = Encoding.UTF8.GetBytes(death.Exchange),
                ["routing-keys"] = new List<object?> { Encoding.UTF8.GetBytes(death.RoutingKey) },
            };
            if (originalExpiration is not null && (death.Queue, death.Reason) == (history.First.Queue, history.First.Reason))
                table["original-expiration"] = Encoding.UTF8.GetBytes(originalExpiration);
            return table;
        }).ToList();

        if (history.Exception is { } exception)
            headers["x-exception"] = Encoding.UTF8.GetBytes(exception);
        foreach ((string which, Death death) in new[] { ("first", history.First), ("last", history.Deaths[0]) })
        {
            headers[$"x-{which}-death-queue"] = Encoding.UTF8.GetBytes(death.Queue);
            headers[$"x-{which}-death-reason"] = Encoding.UTF8.GetBytes(death.Reason);
            headers[$"x-{which}-death-exchange"] = Encoding.UTF8.GetBytes(death.Exchange);
        }
    }
}
