using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.State;

internal interface IBinding
{
    string Key { get; }

    BindingArguments? Arguments { get; }
}

internal sealed record Binding(Exchange Exchange, string Key, SmartQueue Queue, BindingArguments? Arguments = null) : IBinding;

internal sealed record ExchangeBinding(Exchange Source, string Key, Exchange Destination, BindingArguments? Arguments) : IBinding
{
    public string? Account => Destination.Account ?? Source.Account;
}

internal sealed class Exchange(string name, ExchangeKind kind, bool durable, bool autoDelete)
{
    public string Name { get; } = name;

    public ExchangeKind Kind { get; } = kind;

    public bool Durable { get; } = durable;

    /// <summary>The account that it counts for. Null for a built-in one.</summary>
    public string? Account { get; init; }

    public bool AutoDelete { get; } = autoDelete;

    /// <inheritdoc cref="DeclareExchange.Internal"/>
    public bool Internal { get; set; }

    /// <inheritdoc cref="DeclareExchange.Alternate"/>
    public string? Alternate { get; set; }

    public BindingTable<Binding> ToQueues { get; } = new(kind);

    /// <summary>Null until an exchange is bound to it.</summary>
    public BindingTable<ExchangeBinding>? ToExchanges { get; set; }

    /// <summary>The bindings of which it is the destination. Null until there is one.</summary>
    public HashSet<ExchangeBinding>? FromExchanges { get; set; }

    /// <summary>How many of its bindings are of queues that inspect their messages.</summary>
    public int InspectingBindings { get; set; }

    public bool IsInUse => ToQueues.All.Count > 0 || ToExchanges?.All.Count > 0;

    /// <summary>Whether a key alone says where a message ends up.</summary>
    public bool IsPlain => Kind != ExchangeKind.Headers && Alternate is null && ToExchanges is null or { All.Count: 0 };

    /// <summary>Only its own queues, and only by a key. See <see cref="ExchangeWalk"/>.</summary>
    public void Match(ReadOnlySpan<char> key, List<HashSet<Binding>> matches) => ToQueues.Match(key, headers: null, matches);
}
