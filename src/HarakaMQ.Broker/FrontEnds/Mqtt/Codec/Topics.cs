namespace HarakaMQ.Broker.FrontEnds.Mqtt.Codec;

/// <summary>The rules of section 4.7.</summary>
internal static class Topics
{
    public const string SharePrefix = "$share/";

    public static bool IsName(ReadOnlySpan<byte> topic) => !topic.IsEmpty && !topic.ContainsAny((byte)'+', (byte)'#');

    public static bool IsFilter(ReadOnlySpan<char> filter)
    {
        foreach (Range level in filter.Split('/'))
        {
            if (filter[level].Length > 1 && filter[level].ContainsAny('+', '#'))
                return false;
        }

        return !filter.IsEmpty && !filter[..^1].Contains('#');
    }

    /// <summary>Takes <c>$share/NAME/FILTER</c> apart. False if the name or the filter is missing.</summary>
    public static bool TrySplitShare(string text, out string? share, out string filter)
    {
        (share, filter) = (null, text);
        if (!text.StartsWith(SharePrefix, StringComparison.Ordinal))
            return true;
        if (text.Split('/', 3) is not [_, not "" and var name, not "" and var rest] || name.AsSpan().ContainsAny('+', '#'))
            return false;

        (share, filter) = (name, rest);
        return true;
    }
}
