using System.Runtime.CompilerServices;
using HarakaMQ.Client.Api.Topics;
using HarakaMQ.Client.Exceptions;

namespace HarakaMQ.Client;

/// <summary>Requests and their replies. A request reaches only those who serve its topic, and no subscription.</summary>
public static class RequestExtensions
{
    /// <summary>Sends a request, and returns its first reply.</summary>
    /// <param name="channel">The channel.</param>
    /// <param name="topic">Words separated by dots.</param>
    /// <param name="body">The request.</param>
    /// <param name="timeout">No handler starts on the request after this. One that has started may still finish.</param>
    /// <param name="options">Headers, a content type, or <see cref="PublishOptions.AtMostOnce"/>, which the reply then is too.</param>
    /// <param name="cancellationToken">Ends the wait. The request may still run until its timeout.</param>
    /// <exception cref="NoResponderException">Nobody serves the topic.</exception>
    /// <exception cref="RequestFailedException">The handler threw.</exception>
    /// <exception cref="TimeoutException">No reply came in time.</exception>
    /// <exception cref="CommandRefusedException">The client's key does not allow it, or the broker is too old.</exception>
    public static Task<Message> RequestAsync(
        this IChannel channel, string topic, ReadOnlyMemory<byte> body, TimeSpan timeout, PublishOptions options,
        CancellationToken cancellationToken = default) =>
        Requests.SendAsync(TopicChannel.Of(channel), topic, body, timeout, options, cancellationToken);

    /// <inheritdoc cref="RequestAsync(IChannel, string, ReadOnlyMemory{byte}, TimeSpan, PublishOptions, CancellationToken)"/>
    public static Task<Message> RequestAsync(
        this IChannel channel, string topic, ReadOnlyMemory<byte> body, TimeSpan timeout, CancellationToken cancellationToken = default) =>
        channel.RequestAsync(topic, body, timeout, new PublishOptions(), cancellationToken);

    /// <summary>Answers the requests whose topics match, one at a time. What the handler throws reaches the caller.</summary>
    /// <param name="channel">The channel.</param>
    /// <param name="filter">A topic in which <c>*</c> matches one word and <c>#</c> any number.</param>
    /// <param name="handler">Returns the reply's body.</param>
    /// <param name="options">Give replicas one <see cref="SubscribeOptions.Group"/>, or each of them runs every request.</param>
    /// <param name="cancellationToken">Ends the wait for the broker.</param>
    /// <exception cref="ArgumentException">The filter or an option is bad.</exception>
    /// <exception cref="CommandRefusedException">The broker refused it. If none answers now, a later refusal is a warning.</exception>
    public static Task<ISubscription> ServeAsync(
        this IChannel channel, string filter, Func<Message, Task<ReadOnlyMemory<byte>>> handler, SubscribeOptions? options = null,
        CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(handler);
        return Requests.ServeAsync(TopicChannel.Of(channel), filter, request => new(handler(request)), options, cancellationToken);
    }

    /// <inheritdoc cref="ServeAsync(IChannel, string, Func{Message, Task{ReadOnlyMemory{byte}}}, SubscribeOptions, CancellationToken)"/>
    public static Task<ISubscription> ServeAsync(
        this IChannel channel, string filter, Func<Message, Task<byte[]>> handler, SubscribeOptions? options = null,
        CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(handler);
        return Requests.ServeAsync(
            TopicChannel.Of(channel), filter, async request => await handler(request).ConfigureAwait(false), options, cancellationToken);
    }

    /// <inheritdoc cref="ServeAsync(IChannel, string, Func{Message, Task{ReadOnlyMemory{byte}}}, SubscribeOptions, CancellationToken)"/>
    [OverloadResolutionPriority(1)]
    public static Task<ISubscription> ServeAsync(
        this IChannel channel, string filter, Func<Message, ReadOnlyMemory<byte>> handler, SubscribeOptions? options = null,
        CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(handler);
        return Requests.ServeAsync(TopicChannel.Of(channel), filter, request => new(handler(request)), options, cancellationToken);
    }
}
