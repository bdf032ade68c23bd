using MessagePack;

namespace HarakaMQ.Protocol.Commands;

/// <summary>Binds a queue or an exchange to an exchange, or undoes that.</summary>
internal abstract record BindingChange(CommandKind Kind, string Destination, string Exchange, string Key) : Declaration
{
    public BindingArguments? Arguments { get; init; }

    public override bool NeedsVersion2 => Arguments is not null || Kind is CommandKind.BindExchange or CommandKind.UnbindExchange;

    public static BindingChange Read(PackBuffer buffer, ref MessagePackReader from, CommandKind kind, bool hasArguments)
    {
        (string destination, string exchange, string key) =
            (buffer.ReadText(ref from), buffer.ReadText(ref from), buffer.ReadText(ref from));
        BindingChange change = kind switch
        {
            CommandKind.Bind => new Bind(destination, exchange, key),
            CommandKind.Unbind => new Unbind(destination, exchange, key),
            CommandKind.BindExchange => new BindExchange(destination, exchange, key),
            _ => new UnbindExchange(destination, exchange, key),
        };
        return hasArguments ? change with { Arguments = BindingArguments.ReadOptional(ref from) } : change;
    }
}

internal sealed record Bind(string Destination, string Exchange, string Key) : BindingChange(CommandKind.Bind, Destination, Exchange, Key);

internal sealed record Unbind(string Destination, string Exchange, string Key)
    : BindingChange(CommandKind.Unbind, Destination, Exchange, Key);

internal sealed record BindExchange(string Destination, string Exchange, string Key)
    : BindingChange(CommandKind.BindExchange, Destination, Exchange, Key);

internal sealed record UnbindExchange(string Destination, string Exchange, string Key)
    : BindingChange(CommandKind.UnbindExchange, Destination, Exchange, Key);
