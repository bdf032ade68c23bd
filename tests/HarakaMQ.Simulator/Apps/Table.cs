using HarakaMQ.Client;
using HarakaMQ.Client.Core;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Simulator.Apps;

internal sealed record Row(Letter Letter, string Topic, string Id, string Publisher, DateTimeOffset Timestamp);

/// <summary>A database's table with a unique key on the message's id.</summary>
internal sealed class Table(Network network)
{
    private readonly Dictionary<string, Row> _byId = [];

    public List<Row> Rows { get; } = [];

    public void Insert(Service service, Delivered delivered)
    {
        Message message = delivered.ToMessage();
        Letter letter = Letter.Read(message.Body.Span) ?? throw network.Broken($"{service.Name} got a damaged body.");
        var row = new Row(letter, message.Topic, message.Id, message.Publisher, message.Timestamp);
        if (_byId.TryAdd(row.Id, row))
            Rows.Add(row);
        else
            network.Require(_byId[row.Id] == row && message.Redelivered, $"{service.Name} got {row}, after {_byId[row.Id]}.");
    }
}
