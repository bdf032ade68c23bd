using System.Collections;
using System.Text;
using System.Text.Unicode;
using HarakaMQ.Protocol;

namespace HarakaMQ.Client.Contracts.Properties;

/// <summary>RabbitMQ's tables give strings back as bytes. The topic calls keep the two apart, so that each arrives as it left.</summary>
internal static class TopicHeaders
{
    public static Dictionary<string, object?> ToWire(IDictionary<string, object?> headers) =>
        headers.ToDictionary(header => header.Key, header => ToWire(header.Value, depth: 1));

    public static Dictionary<string, object?> FromWire(IDictionary<string, object?>? headers) =>
        headers?.ToDictionary(header => header.Key, header => FromWire(header.Value)) ?? [];

    // What is nested too deep is left for the codec to refuse.
    private static object? ToWire(object? value, int depth) => value switch
    {
        byte[] bytes => new BinaryTableValue(bytes),
        _ when depth == Limits.MaxHeaderDepth => value,
        IDictionary<string, object?> table => table.ToDictionary(entry => entry.Key, entry => ToWire(entry.Value, depth + 1)),
        IList list => list.Cast<object?>().Select(item => ToWire(item, depth + 1)).ToList(),
        _ => value,
    };

    private static object? FromWire(object? value) => value switch
    {
        byte[] text when Utf8.IsValid(text) => Encoding.UTF8.GetString(text),
        BinaryTableValue binary => binary.Bytes,
        IDictionary<string, object?> table => FromWire(table),
        List<object?> list => list.ConvertAll(FromWire),
        _ => value,
    };
}
