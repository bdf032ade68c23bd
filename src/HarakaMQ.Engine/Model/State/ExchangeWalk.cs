using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.State;

/// <summary>Follows a message through the exchanges that are bound to each other, and their alternates. It passes each once.</summary>
internal sealed class ExchangeWalk(BrokerState state)
{
    private const int HeaderSteps = 8;

    private readonly Queue<Exchange> _next = new();
    private readonly List<HashSet<ExchangeBinding>> _onward = [];

    /// <summary>Adds the sets of bindings by which it reaches queues.</summary>
    public void Match(Exchange first, ReadOnlySpan<char> key, ReadOnlySpan<byte> properties, List<HashSet<Binding>> matches)
    {
        if (first.IsPlain)
        {
            first.Match(key, matches);
            return;
        }

        Dictionary<string, object?>? headers = null;
        HashSet<Exchange> reached = [first];
        for (Exchange? exchange = first; exchange is not null; _next.TryDequeue(out exchange))
        {
            if (exchange.Kind == ExchangeKind.Headers)
            {
                headers ??= HeaderTable.Read(HeaderTable.FindProperty(properties, PropertyNumbers.Headers));
                state.Context.ExtraSteps += HeaderSteps + ((exchange.ToQueues.Patterns + (exchange.ToExchanges?.Patterns ?? 0)) / 8);
            }

            int before = matches.Count;
            exchange.ToQueues.Match(key, headers, matches);
            exchange.ToExchanges?.Match(key, headers, _onward);
            foreach (ExchangeBinding binding in _onward.SelectMany(bindings => bindings))
                Reach(binding.Destination, reached);
            if (matches.Count == before && _onward.Count == 0 && state.FindExchange(exchange.Alternate) is { } alternate)
                Reach(alternate, reached);
            _onward.Clear();
        }
    }

    private void Reach(Exchange exchange, HashSet<Exchange> reached)
    {
        state.Context.ExtraSteps++;
        if (reached.Add(exchange))
            _next.Enqueue(exchange);
    }
}
