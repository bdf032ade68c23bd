using System.CommandLine;
using System.Globalization;
using HarakaMQ.Cli.Settings;
using HarakaMQ.Client;
using HarakaMQ.Protocol;

namespace HarakaMQ.Cli.Commands;

/// <summary>The options of <c>sub</c> that say how the subscription is kept, shared and started.</summary>
internal sealed class SubscriptionOptions
{
    // Any other order of day and month could be read in two ways.
    private static readonly string[] DateFormats =
    [
        "yyyy-MM-dd",
        .. from separator in new[] { "'T'", " " }
           from time in new[] { "H:mm", "H:mm:ss.FFFFFFF" }
           select $"yyyy-MM-dd{separator}{time}K",
    ];

    private readonly Option<string?> _name = new("--name")
    {
        Description = "The subscription's name, by which its backlog stays when the filter changes.",
        HelpName = "N",
    };

    private readonly Option<string?> _group =
        new("--group") { Description = "Share the messages with this group's readers.", HelpName = "G" };
    private readonly Option<GroupOrder?> _order = new("--order-by")
    {
        Description = "What the group keeps in order. The default is topic.",
        HelpName = "topic|publisher|none",
        CustomParser = result =>
        {
            string text = result.Tokens[0].Value.Trim();
            if (text.All(char.IsLetter) && Enum.TryParse(text, ignoreCase: true, out GroupOrder order))
                return order;

            result.AddError($"--order-by is '{Names.Show(text)}' and must be topic, publisher or none.");
            return null;
        },
    };

    private readonly Option<DateTimeOffset?> _since = new("--since")
    {
        Description = "Start a new subscription in the history: that long ago, at that date, or at its start.",
        HelpName = "TIME|DATE|start",
        CustomParser = result =>
        {
            string text = result.Tokens[0].Value.Trim();
            DateTimeOffset? since = ParseSince(text);
            if (since is null)
                result.AddError($"--since is '{Names.Show(text)}' and must be as in 2h, 2026-03-01, '2026-03-01 14:30Z' or start.");
            else if (since > DateTimeOffset.UtcNow)
                result.AddError($"--since is '{Names.Show(text)}', which is in the future. A date without a zone is local.");
            return since;
        },
    };

    public SubscriptionOptions(Command command) => Array.ForEach<Option>([_name, _group, _order, _since], command.Add);

    /// <exception cref="ArgumentException">Two do not go together.</exception>
    public SubscribeOptions Read(ParseResult parsed) => (parsed.GetValue(_group), parsed.GetValue(_name), parsed.GetValue(_order)) switch
    {
        (null, _, not null) => throw new ArgumentException("--order-by needs --group. A subscription by itself is always in order."),
        (not null, not null, _) => throw new ArgumentException("A group is found by its own name, so leave --name out."),
        var (group, name, order) =>
            new SubscribeOptions { Name = name, Group = group, OrderBy = order ?? default, Since = parsed.GetValue(_since) },
    };

    // A time needs its unit, since 14:30:00 or 2026 could be a date as well.
    private static DateTimeOffset? ParseSince(string text) =>
        text.Equals("start", StringComparison.OrdinalIgnoreCase) ? DateTimeOffset.MinValue
        : DateTimeOffset.TryParseExact(text, DateFormats, CultureInfo.InvariantCulture, DateTimeStyles.AllowInnerWhite, out var date) ? date
        : !text.Contains(':') && Quantities.ParseDuration(text) is { TotalDays: < 36_500 } ago ? DateTimeOffset.UtcNow - ago
        : null;
}
