using System.Text;
using HarakaMQ.Protocol;

namespace HarakaMQ.Broker.FrontEnds.Mqtt;

/// <summary>
/// Turns MQTT's topics and filters into the engine's, and back. Slashes and dots change places, as do '+' and '*', so nothing needs an
/// escape but an empty level: that and any level of underscores alone gain one underscore.
/// </summary>
internal static class TopicMapping
{
    /// <summary>Stands for <see cref="Names.GeneratedPrefix"/> in the response topic of a native client's request.</summary>
    public const string ReplyPrefix = "$reply/";

    /// <summary>Null if it would be longer than a name may be.</summary>
    public static string? ToEngine(ReadOnlySpan<byte> topic)
    {
        Span<char> text = stackalloc char[Limits.MaxNameBytes];
        return topic.Length <= text.Length ? ToEngine(text[..Encoding.UTF8.GetChars(topic, text)]) : null;
    }

    /// <inheritdoc cref="ToEngine(ReadOnlySpan{byte})"/>
    public static string? ToEngine(ReadOnlySpan<char> topic)
    {
        if (topic.Length > Limits.MaxNameBytes)
            return null;

        Span<char> words = stackalloc char[(2 * Limits.MaxNameBytes) + 2];
        int length = 0;
        foreach (Range level in topic.Split('/'))
        {
            foreach (char letter in topic[level])
                words[length++] = Swap(letter);
            if (!topic[level].ContainsAnyExcept('_'))
                words[length++] = '_';
            words[length++] = '.';
        }

        return Names.CheckLength("", words[..(length - 1)]) is null ? new string(words[..(length - 1)]) : null;
    }

    /// <summary>Takes a name that passes <see cref="Names.CheckTopic"/>, and room for its UTF-8.</summary>
    public static ReadOnlySpan<byte> ToMqtt(ReadOnlySpan<char> name, Span<byte> room)
    {
        Span<char> levels = stackalloc char[Limits.MaxNameBytes + 1];
        int length = 0;
        foreach (Range range in name.Split('.'))
        {
            ReadOnlySpan<char> word = name[range];
            foreach (char letter in word.ContainsAnyExcept('_') ? word : word[1..])
                levels[length++] = Swap(letter);
            levels[length++] = '/';
        }

        return room[..Encoding.UTF8.GetBytes(levels[..(length - 1)], room)];
    }

    private static char Swap(char letter) => letter switch { '.' => '/', '/' => '.', '*' => '+', '+' => '*', _ => letter };
}
