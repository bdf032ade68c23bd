using MessagePack;

namespace HarakaMQ.Protocol.Access;

/// <summary>The kinds of name that a rule can be about. They never match each other.</summary>
internal enum Resource
{
    Topic = 0,
    Queue = 1,
    Exchange = 2,
    Group = 3,
}

internal enum Right
{
    Publish = 0,
    Subscribe = 1,
}

/// <summary>One right to all the names that a filter matches.</summary>
internal sealed record Rule(Right Right, Resource Resource, string Filter)
{
    /// <summary>Reads <c>FILTER</c>, <c>queue:FILTER</c>, <c>exchange:FILTER</c>, <c>group:FILTER</c> or <c>topic:FILTER</c>.</summary>
    /// <exception cref="ArgumentException">The filter is bad.</exception>
    public static Rule Parse(Right right, string text, string outcome = "No key issued")
    {
        Resource resource = ResourceOf(text);
        string filter = text.StartsWith(PrefixOf(resource), StringComparison.Ordinal) ? text[PrefixOf(resource).Length..] : text;
        if (filter == text && LooksLikeMistake(text))
        {
            throw new ArgumentException(
                $"{outcome}: '{Names.Show(text)}' looks like a mistake. Write FILTER, queue:FILTER, exchange:FILTER or group:FILTER, "
                + "or for a topic that really is so, topic:FILTER.");
        }

        return Names.CheckFilter(filter) is { } problem
            ? throw new ArgumentException($"{outcome}: {(filter == text ? "" : $"after '{PrefixOf(resource)}', ")}{problem}")
            : new Rule(right, resource, filter);
    }

    public static Resource ResourceOf(string text) =>
        Enum.GetValues<Resource>().FirstOrDefault(it => text.StartsWith(PrefixOf(it), StringComparison.Ordinal));

    /// <summary>What <see cref="Parse"/> takes.</summary>
    public string Text => (Resource == Resource.Topic && !LooksLikeMistake(Filter) ? "" : PrefixOf(Resource)) + Filter;

    /// <summary>As it is given to <c>haraka key issue</c>.</summary>
    public override string ToString() => $"--{Right.ToString().ToLowerInvariant()} '{(this with { Filter = Names.Show(Filter) }).Text}'";

    private static bool LooksLikeMistake(string topic) => topic.StartsWith("--", StringComparison.Ordinal) || topic.Contains(':');

    private static string PrefixOf(Resource resource) => resource.ToString().ToLowerInvariant() + ":";
}

/// <summary>What an access key allows: <c>[is admin, right, resource, filter, …]</c>. A rule of an unknown kind allows nothing.</summary>
internal sealed record Rights(bool IsAdmin, Rule[] Rules)
{
    /// <summary>The bytes were sealed under the secret, so they can be trusted.</summary>
    public static Rights Read(byte[] bytes)
    {
        var reader = new MessagePackReader(bytes);
        var rules = new Rule[PackBuffer.ReadCount(ref reader, bytes.Length) / 3];
        bool isAdmin = reader.ReadBoolean();
        for (int index = 0; index < rules.Length; index++)
            rules[index] = new Rule((Right)reader.ReadInt32(), (Resource)reader.ReadInt32(), reader.ReadString() ?? "");
        return new Rights(isAdmin, rules);
    }

    public byte[] ToBytes()
    {
        var buffer = new PackBuffer();
        MessagePackWriter writer = buffer.Begin(1 + (3 * Rules.Length));
        writer.Write(IsAdmin);
        foreach (Rule rule in Rules)
        {
            writer.Write((int)rule.Right);
            writer.Write((int)rule.Resource);
            writer.Write(rule.Filter);
        }

        return [.. buffer.End(ref writer)];
    }

    /// <param name="right">The right.</param>
    /// <param name="resource">The kind of name.</param>
    /// <param name="name">A name, or a filter, all of whose matches one rule must then allow.</param>
    public bool Allow(Right right, Resource resource, ReadOnlySpan<char> name)
    {
        foreach (Rule rule in Rules)
        {
            if (rule.Right == right && rule.Resource == resource && Covers(rule.Filter, name))
                return true;
        }

        return false;
    }

    /// <summary>Whether <paramref name="filter"/> matches every topic that <paramref name="other"/> does. In doubt it says no.</summary>
    public static bool Covers(ReadOnlySpan<char> filter, ReadOnlySpan<char> other)
    {
        // Every publish is checked, and most rules are a prefix.
        if (filter is "#" or [.., '.', '#'] && other.StartsWith(filter[..^1]) && !filter[..^1].Contains('#'))
            return true;

        // Whether the filter's words so far can take the first n words of the other. Backtracking would be exponential.
        int words = other.IsEmpty ? 0 : other.Count('.') + 1;
        Span<Range> ranges = stackalloc Range[words];
        Span<bool> takes = stackalloc bool[words + 1];
        other.Split(ranges, '.');
        takes[0] = true;
        foreach (Range range in filter.Split('.'))
        {
            ReadOnlySpan<char> word = filter[range];
            if (word is "#")
            {
                takes[(takes.IndexOf(true) is >= 0 and var first ? first : takes.Length)..].Fill(true);
                continue;
            }

            for (int taken = words; taken > 0; taken--)
            {
                takes[taken] = takes[taken - 1]
                    && (word is "*" ? other[ranges[taken - 1]] is not "#" : word.SequenceEqual(other[ranges[taken - 1]]));
            }

            takes[0] = false;
        }

        return takes[words];
    }
}
