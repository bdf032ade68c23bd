using System.Buffers;
using HarakaMQ.Client.Contracts.Properties;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Channels;
using MessagePack;

namespace HarakaMQ.Client.Api.RabbitMq;

/// <summary>Checks what a RabbitMQ program passes, and puts it into the form that <see cref="ChannelArguments"/> reads.</summary>
internal static class Arguments
{
    public static string Name(string what, string name)
    {
        ArgumentNullException.ThrowIfNull(name, what);
        return Names.CheckLength(what, name) is { } problem ? throw new ArgumentException($"Not done: {problem}") : name;
    }

    public static ReadOnlyMemory<byte> ToMap(IDictionary<string, object?>? arguments)
    {
        if (arguments is not { Count: > 0 })
            return default;

        var bytes = new ArrayBufferWriter<byte>();
        var writer = new MessagePackWriter(bytes);
        HeaderCodec.Write(ref writer, arguments);
        writer.Flush();
        return bytes.WrittenMemory;
    }

    /// <summary>Checks the properties that mean something to a broker, and returns the message's time to live.</summary>
    public static long? CheckProperties(IReadOnlyBasicProperties? properties) =>
        properties?.Headers is { } headers && (headers.ContainsKey("CC") || headers.ContainsKey("BCC"))
            ? throw ChannelArguments.NoCarbonCopies()
            : properties?.Expiration is { } text ? ChannelArguments.ToTimeToLive(text) : null;
}
