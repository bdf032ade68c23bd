using HarakaMQ.Client.Api.RabbitMq;
using HarakaMQ.Protocol.Channels;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Client;

/// <summary>RabbitMQ.Client 7's shorter forms of the calls of <see cref="IChannel"/>.</summary>
public static class IChannelExtensions
{
    /// <summary>Publishes without properties.</summary>
    public static ValueTask BasicPublishAsync(
        this IChannel channel, string exchange, string routingKey, ReadOnlyMemory<byte> body,
        CancellationToken cancellationToken = default) =>
        channel.BasicPublishAsync(exchange, routingKey, mandatory: false, basicProperties: null, body, cancellationToken);

    /// <summary>Publishes without properties.</summary>
    public static ValueTask BasicPublishAsync(
        this IChannel channel, string exchange, string routingKey, bool mandatory, ReadOnlyMemory<byte> body,
        CancellationToken cancellationToken = default) =>
        channel.BasicPublishAsync(exchange, routingKey, mandatory, basicProperties: null, body, cancellationToken);

    /// <summary>Starts a consumer with a tag that is made up.</summary>
    public static Task<string> BasicConsumeAsync(
        this IChannel channel, string queue, bool autoAck, IAsyncBasicConsumer consumer, CancellationToken cancellationToken = default) =>
        channel.BasicConsumeAsync(queue, autoAck, "", null, consumer, cancellationToken);

    /// <summary>Starts a consumer.</summary>
    public static Task<string> BasicConsumeAsync(
        this IChannel channel, string queue, bool autoAck, string consumerTag, IAsyncBasicConsumer consumer,
        CancellationToken cancellationToken = default) =>
        channel.BasicConsumeAsync(queue, autoAck, consumerTag, null, consumer, cancellationToken);

    /// <summary>Starts a consumer.</summary>
    public static Task<string> BasicConsumeAsync(
        this IChannel channel, string queue, bool autoAck, string consumerTag, IDictionary<string, object?>? arguments,
        IAsyncBasicConsumer consumer,
        CancellationToken cancellationToken = default) =>
        channel.BasicConsumeAsync(queue, autoAck, consumerTag, noLocal: false, exclusive: false, arguments, consumer, cancellationToken);

    /// <summary>Nacks one delivery.</summary>
    public static ValueTask BasicRejectAsync(
        this IChannel channel, ulong deliveryTag, bool requeue, CancellationToken cancellationToken = default) =>
        channel.BasicNackAsync(deliveryTag, multiple: false, requeue, cancellationToken);

    /// <summary>Declares an exchange.</summary>
    public static Task ExchangeDeclareAsync(
        this IChannel channel, string exchange, string type, bool durable, bool autoDelete, IDictionary<string, object?>? arguments,
        bool noWait, CancellationToken cancellationToken) =>
        channel.ExchangeDeclareAsync(exchange, type, durable, autoDelete, arguments, passive: false, noWait, cancellationToken);

    /// <summary>Declares a queue.</summary>
    public static Task<QueueDeclareOk> QueueDeclareAsync(
        this IChannel channel, string queue, bool durable, bool exclusive, bool autoDelete, IDictionary<string, object?>? arguments,
        bool noWait, CancellationToken cancellationToken) =>
        channel.QueueDeclareAsync(queue, durable, exclusive, autoDelete, arguments, passive: false, noWait, cancellationToken);

    /// <summary>Deletes a queue.</summary>
    public static Task<uint> QueueDeleteAsync(
        this IChannel channel, string queue, bool ifUnused, bool ifEmpty, CancellationToken cancellationToken) =>
        channel.QueueDeleteAsync(queue, ifUnused, ifEmpty, noWait: false, cancellationToken);

    /// <summary>Checks that an exchange exists.</summary>
    public static Task ExchangeDeclarePassiveAsync(this IChannel channel, string exchange, CancellationToken cancellationToken = default) =>
        channel.ExchangeDeclareAsync(exchange, ExchangeType.Direct, passive: true, cancellationToken: cancellationToken);

    /// <summary>Checks that a queue exists, and counts its messages and consumers.</summary>
    public static Task<QueueDeclareOk> QueueDeclarePassiveAsync(
        this IChannel channel, string queue, CancellationToken cancellationToken = default) =>
        channel.QueueDeclareAsync(queue, passive: true, cancellationToken: cancellationToken);

    /// <summary>How many messages are ready in a queue.</summary>
    public static async Task<uint> MessageCountAsync(this IChannel channel, string queue, CancellationToken cancellationToken = default) =>
        (await channel.QueueDeclarePassiveAsync(queue, cancellationToken).ConfigureAwait(false)).MessageCount;

    /// <summary>How many consumers a queue has.</summary>
    public static async Task<uint> ConsumerCountAsync(this IChannel channel, string queue, CancellationToken cancellationToken = default) =>
        (await channel.QueueDeclarePassiveAsync(queue, cancellationToken).ConfigureAwait(false)).ConsumerCount;

    /// <summary>Closes the channel.</summary>
    public static Task CloseAsync(this IChannel channel, CancellationToken cancellationToken = default) =>
        channel.CloseAsync(Constants.ReplySuccess, "Goodbye", abort: false, cancellationToken);

    /// <summary>Closes the channel, with a reason.</summary>
    public static Task CloseAsync(this IChannel channel, ushort replyCode, string replyText, CancellationToken cancellationToken) =>
        channel.CloseAsync(replyCode, replyText, abort: false, cancellationToken);

    /// <summary>Closes the channel, with the code and the text of a reason.</summary>
    public static Task CloseAsync(
        this IChannel channel, ShutdownEventArgs reason, bool abort, CancellationToken cancellationToken = default) =>
        channel.CloseAsync(reason.ReplyCode, reason.ReplyText, abort, cancellationToken);

    /// <summary>The same as closing, which never throws either.</summary>
    public static Task AbortAsync(this IChannel channel, CancellationToken cancellationToken = default) =>
        channel.CloseAsync(cancellationToken);

    /// <summary>Not supported.</summary>
    /// <exception cref="NotSupportedException">Always.</exception>
    public static Task TxSelectAsync(this IChannel channel, CancellationToken cancellationToken = default) =>
        throw ChannelArguments.NoTransactions();

    /// <summary>Has what matches on the exchange <paramref name="source"/> routed by <paramref name="destination"/> too.</summary>
    public static Task ExchangeBindAsync(
        this IChannel channel, string destination, string source, string routingKey, IDictionary<string, object?>? arguments = null,
        bool noWait = false, CancellationToken cancellationToken = default) =>
        ChangeAsync(channel, new BindExchange(destination, source, routingKey), arguments, noWait, cancellationToken);

    /// <summary>Removes a binding between exchanges.</summary>
    public static Task ExchangeUnbindAsync(
        this IChannel channel, string destination, string source, string routingKey, IDictionary<string, object?>? arguments = null,
        bool noWait = false, CancellationToken cancellationToken = default) =>
        ChangeAsync(channel, new UnbindExchange(destination, source, routingKey), arguments, noWait, cancellationToken);

    private static Task ChangeAsync(
        IChannel channel, BindingChange change, IDictionary<string, object?>? arguments, bool noWait, CancellationToken cancellationToken)
    {
        Arguments.Name("exchange name", change.Destination);
        Arguments.Name("exchange name", change.Exchange);
        Arguments.Name("routing key", change.Key);
        return (channel as Channel ?? throw new ArgumentException("The channel must come from a HarakaMQ connection.", nameof(channel)))
            .ChangeBindingAsync(change, arguments, noWait, cancellationToken);
    }
}
