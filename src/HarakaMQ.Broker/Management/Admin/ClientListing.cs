using System.Text;
using System.Text.Json;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Primitives;

namespace HarakaMQ.Broker.Management.Admin;

/// <summary>What <c>haraka client list</c> shows. A fleet takes several turns, so that the broker goes on meanwhile.</summary>
internal sealed class ClientListing(BrokerView view)
{
    // The reply must fit one message. The clients with the most waiting come first, so the ones left out are the quiet ones.
    private const int MaxChars = 8 * 1024 * 1024;
    private const int ClientsPerTurn = 512;

    private readonly StringBuilder _items = new();
    private PriorityQueue<IClientView, long>? _unwritten;
    private int _total;

    /// <summary>Writes some more. Null until it is whole.</summary>
    public string? Poll(Instant now)
    {
        if (_unwritten is null)
        {
            _unwritten = new(view.State.Clients.Select(client => (client, -client.Waiting - client.Unacked)));
            _total = _unwritten.Count;
        }

        for (int written = 0; _items.Length <= MaxChars && _unwritten.TryDequeue(out IClientView? client, out _);)
        {
            _items.Append(_items.Length == 0 ? "" : ",")
                .Append(JsonSerializer.Serialize(ClientReport.Describe(view, now, client), ViewsJson.Default.ClientRow));
            if (++written == ClientsPerTurn)
                return null;
        }

        return $$"""{"total":{{_total}},"items":[{{_items}}]}""";
    }
}
