using System.Buffers;
using System.Runtime.CompilerServices;
using MessagePack;
using MessagePack.Formatters;
using MessagePack.Resolvers;

namespace HarakaMQ.Client;

/// <summary>
/// Values as MessagePack bodies. Nothing here uses reflection: the formatter is yours, written by hand or generated, so that it
/// works under trimming and Native AOT.
/// </summary>
public static class TypedExtensions
{
    // What a formatter finds when it asks for the formatter of a field. Bodies come from other programs, so they are not trusted.
    private static readonly MessagePackSerializerOptions Options =
        new MessagePackSerializerOptions(BuiltinResolver.Instance).WithSecurity(MessagePackSecurity.UntrustedData);

    /// <summary>
    /// A formatter for <typeparamref name="T"/> out of a resolver, such as a generated one, that also finds those of its fields.
    /// </summary>
    public static IMessagePackFormatter<T> FormatterFor<T>(this MessagePackSerializerOptions options)
    {
        ArgumentNullException.ThrowIfNull(options);
        return new ResolvedFormatter<T>(options.WithSecurity(MessagePackSecurity.UntrustedData));
    }

    /// <summary>Saves a value as a message.</summary>
    public static ValueTask PublishAsync<T>(
        this IChannel channel, string topic, T value, IMessagePackFormatter<T> formatter, PublishOptions options = default,
        CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(channel);
        ArgumentNullException.ThrowIfNull(formatter);
        var body = new ArrayBufferWriter<byte>();
        var writer = new MessagePackWriter(body);
        formatter.Serialize(ref writer, value, Options);
        writer.Flush();
        return channel.PublishAsync(topic, body.WrittenMemory, options, cancellationToken);
    }

    /// <summary>Reads the body as a value.</summary>
    /// <exception cref="MessagePackSerializationException">The body is not such a value.</exception>
    public static T Read<T>(this Message message, IMessagePackFormatter<T> formatter)
    {
        ArgumentNullException.ThrowIfNull(formatter);
        try
        {
            var reader = new MessagePackReader(message.Body);
            return formatter.Deserialize(ref reader, Options);
        }
        catch (Exception error) when (Protocol.PackBuffer.IsMalformed(error))
        {
            throw new MessagePackSerializationException(
                $"The message on '{message.Topic}' is not a {typeof(T).Name}: {error.Message}", error);
        }
    }

    /// <summary>
    /// Subscribes with a handler of the value and its message. A body that is no such value counts as the handler throwing. An
    /// empty one, which clears a retained value, is passed over.
    /// </summary>
    [OverloadResolutionPriority(1)]
    public static Task<ISubscription> SubscribeAsync<T>(
        this IChannel channel, string filter, IMessagePackFormatter<T> formatter, Func<T, Message, ValueTask> handler,
        CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(channel);
        ArgumentNullException.ThrowIfNull(formatter);
        ArgumentNullException.ThrowIfNull(handler);
        return channel.SubscribeAsync(
            filter, message => message.Body.IsEmpty ? default : handler(message.Read(formatter), message), cancellationToken);
    }

    /// <inheritdoc cref="SubscribeAsync{T}(IChannel, string, IMessagePackFormatter{T}, Func{T, Message, ValueTask}, CancellationToken)"/>
    public static Task<ISubscription> SubscribeAsync<T>(
        this IChannel channel, string filter, IMessagePackFormatter<T> formatter, Func<T, Message, Task> handler,
        CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(handler);
        return channel.SubscribeAsync(filter, formatter, (value, message) => new ValueTask(handler(value, message)), cancellationToken);
    }

    /// <inheritdoc cref="SubscribeAsync{T}(IChannel, string, IMessagePackFormatter{T}, Func{T, Message, ValueTask}, CancellationToken)"/>
    public static Task<ISubscription> SubscribeAsync<T>(
        this IChannel channel, string filter, IMessagePackFormatter<T> formatter, Action<T, Message> handler,
        CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(handler);
        return channel.SubscribeAsync(filter, formatter, Handle, cancellationToken);

        ValueTask Handle(T value, Message message)
        {
            handler(value, message);
            return ValueTask.CompletedTask;
        }
    }

    private sealed class ResolvedFormatter<T>(MessagePackSerializerOptions own) : IMessagePackFormatter<T>
    {
        private readonly IMessagePackFormatter<T> _inner = own.Resolver.GetFormatterWithVerify<T>();

        public void Serialize(ref MessagePackWriter writer, T value, MessagePackSerializerOptions options) =>
            _inner.Serialize(ref writer, value, own);

        public T Deserialize(ref MessagePackReader reader, MessagePackSerializerOptions options) => _inner.Deserialize(ref reader, own);
    }
}
