namespace HarakaMQ.Client;

/// <summary>A time in whole seconds since 1970.</summary>
/// <param name="UnixTime">The seconds.</param>
public readonly record struct AmqpTimestamp(long UnixTime);

/// <summary>Bytes in a header that arrive as this type again. A plain array cannot be told from a string on arrival.</summary>
/// <param name="bytes">The bytes.</param>
public sealed class BinaryTableValue(byte[] bytes)
{
    /// <summary>The bytes.</summary>
    public byte[] Bytes { get; set; } = bytes;
}
