using System.CommandLine;
using HarakaMQ.Protocol.Access;

namespace HarakaMQ.Cli.Commands;

/// <summary><c>--publish</c> and <c>--subscribe</c>, for keys and users alike.</summary>
internal sealed class RightsOptions
{
    private readonly Option<string[]> _publish;
    private readonly Option<string[]> _subscribe;

    public RightsOptions(Command command, string help)
    {
        command.Add(_publish = new("--publish") { Description = $"Topics that it may publish to. {help}", HelpName = "FILTER" });
        command.Add(_subscribe = new("--subscribe") { Description = $"Topics that it may read. {help}", HelpName = "FILTER" });
    }

    public Rule[] Rules(ParseResult parsed, Func<Right, string, Rule> parse) =>
    [
        .. (parsed.GetValue(_publish) ?? []).Select(filter => parse(Right.Publish, filter)),
        .. (parsed.GetValue(_subscribe) ?? []).Select(filter => parse(Right.Subscribe, filter)),
    ];
}
