using System.Buffers;
using System.Text;

namespace HarakaMQ.Protocol;

/// <summary>The rules for topics, filters and client ids. Each check gives null, or what is wrong and how to put it right.</summary>
internal static class Names
{
    public const string ReservedPrefix = "amq.";
    public const string GeneratedPrefix = "amq.gen-";
    public const string ParkedPrefix = "parked.";
    public const string TopicExchange = "amq.topic";

    /// <summary>Routes requests by their topics, so that only those who serve them are given them.</summary>
    public const string RequestExchange = "amq.request";
    public const string GroupPrefix = "group:";
    public const string HistoryPrefix = "history:";

    /// <summary>Stands for the retained values where a queue is named.</summary>
    public const string Retained = "amq.retained";

    private const int ShownChars = 60;

    public static string? CheckClientId(ReadOnlySpan<char> id) => CheckText("client id", id);

    public static string? CheckTopic(ReadOnlySpan<char> topic) =>
        CheckWords("topic", topic)
        ?? (topic.ContainsAny('*', '#')
            ? $"the topic '{Show(topic)}' has a wildcard. Only a subscription's filter may use '*' and '#'."
            : null);

    public static string? CheckFilter(ReadOnlySpan<char> filter)
    {
        if (CheckWords("filter", filter) is { } problem)
            return problem;

        foreach (Range level in filter.SplitAny('/', '.'))
        {
            if (filter[level] is "+" || (filter[level] is "#" && level.Start.Value > 0 && filter[level.Start.Value - 1] == '/'))
            {
                string respelt = string.Join(
                    '.', filter.ToString().Split('/', '.').Where(word => word != "").Select(word => word == "+" ? "*" : word));
                return $"the filter '{filter}' is in MQTT's spelling. Write '{respelt}': dots separate words, and '*' matches one.";
            }
        }

        foreach (Range word in filter.Split('.'))
        {
            if (filter[word].Length > 1 && filter[word].ContainsAny('*', '#'))
                return $"the filter '{Show(filter)}' has a wildcard inside a word. '*' and '#' stand alone between dots, as in 'a.*.c'.";
        }

        return null;
    }

    /// <summary>A filter is its subscription's default name, so any name must be able to stand where a filter does.</summary>
    public static string? CheckSubscriptionName(ReadOnlySpan<char> name) =>
        CheckWords("name", name) ?? (CheckFilter(name) is null ? null : $"the name '{Show(name)}' has a wildcard, and is no filter.");

    /// <summary>Rights name groups by filters, so a group's name is words, as a topic is.</summary>
    public static string? CheckGroup(ReadOnlySpan<char> group) =>
        CheckWords("group", group) ?? (group.ContainsAny('*', '#') ? $"the group '{Show(group)}' has a wildcard." : null);

    /// <summary>Whether an exchange's routing keys are topics, and so need the rights to those.</summary>
    public static bool RoutesTopics(ReadOnlySpan<char> exchange) => exchange is TopicExchange or RequestExchange;

    /// <summary>All that is asked of RabbitMQ's routing keys and properties.</summary>
    public static string? CheckLength(string what, ReadOnlySpan<char> name) =>
        name.Length > Limits.MaxNameBytes / 3 && Encoding.UTF8.GetByteCount(name) is > Limits.MaxNameBytes and var bytes
            ? $"the {what} '{Show(name)}' is {bytes} bytes of UTF-8 and the limit is {Limits.MaxNameBytes}."
            : null;

    /// <summary>The queue that takes the messages on which a client's handlers keep throwing.</summary>
    public static string ParkedQueue(string client) => Truncate(ParkedPrefix + client, Limits.MaxNameBytes);

    /// <summary>The queue that takes what a revoked key's queues dead-letter.</summary>
    public static string RevokedDeadLetters(string key) => ParkedQueue($"{key}/dead-letters");

    /// <summary>As much of a text as fits so many bytes of UTF-8.</summary>
    public static string Truncate(string text, int maxBytes) =>
        string.Concat(text.EnumerateRunes().TakeWhile(rune => (maxBytes -= rune.Utf8SequenceLength) >= 0));

    public static string? CheckText(string what, ReadOnlySpan<char> name)
    {
        if ((name.IsEmpty ? $"the {what} is empty." : CheckLength(what, name)) is { } problem)
            return problem;
        if (!name.ContainsAnyExceptInRange(' ', '~'))
            return null;

        for (ReadOnlySpan<char> rest = name; !rest.IsEmpty;)
        {
            if (Rune.DecodeFromUtf16(rest, out Rune rune, out int used) != OperationStatus.Done || Rune.IsControl(rune))
                return $"the {what} '{Show(name)}' has a control character or is not valid Unicode.";
            rest = rest[used..];
        }

        return null;
    }

    /// <summary>A name made short and harmless enough for a message.</summary>
    public static string Show(ReadOnlySpan<char> name) =>
        new Printable(name.Length > ShownChars ? $"{name[..ShownChars]}..." : name.ToString()).ToString();

    private static string? CheckWords(string what, ReadOnlySpan<char> name) =>
        CheckText(what, name)
        ?? (name[0] == '.' || name[^1] == '.' || name.Contains("..", StringComparison.Ordinal)
            ? $"the {what} '{Show(name)}' has an empty word. Put one dot between words, as in 'sensors.kitchen.temp'."
            : null);
}
