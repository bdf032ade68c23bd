using System.Buffers;
using MessagePack;

namespace HarakaMQ.Protocol.Commands;

/// <summary>A binding's arguments. They tell it from others with its key, and on a headers exchange they are its pattern.</summary>
/// <param name="Hex">A map in the order of its keys, as text so that it compares by value.</param>
internal sealed record BindingArguments(string Hex)
{
    /// <summary>Null if the map has no entries.</summary>
    public static BindingArguments? From(ReadOnlyMemory<byte> map)
    {
        SortedDictionary<string, ReadOnlySequence<byte>> entries = new(StringComparer.Ordinal);
        var reader = new MessagePackReader(map);
        for (int left = map.IsEmpty ? 0 : reader.ReadMapHeader(); left > 0; left--)
            entries[reader.ReadString() ?? ""] = HeaderTable.ReadRaw(ref reader);

        var sorted = new ArrayBufferWriter<byte>();
        var writer = new MessagePackWriter(sorted);
        writer.WriteMapHeader(entries.Count);
        foreach ((string key, ReadOnlySequence<byte> value) in entries)
        {
            writer.Write(key);
            writer.WriteRaw(value);
        }

        writer.Flush();
        return entries.Count == 0 ? null : new BindingArguments(Convert.ToHexString(sorted.WrittenSpan));
    }

    public static BindingArguments? ReadOptional(ref MessagePackReader reader) =>
        reader.ReadBytes() is { IsEmpty: false } bytes ? new BindingArguments(Convert.ToHexString(bytes.ToArray())) : null;

    public static void WriteOptional(ref MessagePackWriter writer, BindingArguments? arguments) =>
        writer.Write(arguments is null ? null : Convert.FromHexString(arguments.Hex));

    public Dictionary<string, object?> ToTable() => HeaderTable.Read(Convert.FromHexString(Hex));
}
