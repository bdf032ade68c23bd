using System.Runtime.CompilerServices;
using HarakaMQ.Client.Api.Topics;
using HarakaMQ.Client.Exceptions;

namespace HarakaMQ.Client;

/// <summary>Subscriptions with <see cref="SubscribeOptions"/>.</summary>
public static class SubscribeExtensions
{
    /// <summary>Runs a handler for each message whose topic matches, one at a time. Its return acknowledges the message.</summary>
    /// <param name="channel">The channel.</param>
    /// <param name="filter">A topic in which <c>*</c> matches one word and <c>#</c> any number.</param>
    /// <param name="handler">If it throws, the message is tried again: see <see cref="SubscribeOptions.Attempts"/>.</param>
    /// <param name="options">How the subscription is kept, shared and started.</param>
    /// <param name="cancellationToken">Ends the wait for the broker. A subscription that is saved by then stays.</param>
    /// <exception cref="ArgumentException">The filter or an option is bad.</exception>
    /// <exception cref="CommandRefusedException">The broker refused it. If none answers now, a later refusal is a warning.</exception>
    [OverloadResolutionPriority(2)]
    public static Task<ISubscription> SubscribeAsync(
        this IChannel channel, string filter, Func<Message, ValueTask> handler, SubscribeOptions options,
        CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(handler);
        return TopicChannel.Of(channel).SubscribeAsync<ISubscription>(filter, handler, options, serves: false, cancellationToken);
    }

    /// <inheritdoc cref="SubscribeAsync(IChannel, string, Func{Message, ValueTask}, SubscribeOptions, CancellationToken)"/>
    public static Task<ISubscription> SubscribeAsync(
        this IChannel channel, string filter, Func<Message, Task> handler, SubscribeOptions options,
        CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(handler);
        return channel.SubscribeAsync(filter, message => new ValueTask(handler(message)), options, cancellationToken);
    }

    /// <inheritdoc cref="SubscribeAsync(IChannel, string, Func{Message, ValueTask}, SubscribeOptions, CancellationToken)"/>
    /// <remarks>Without this, such a handler would pass as an action, and its message be acknowledged before it had finished.</remarks>
    [OverloadResolutionPriority(1)]
    public static Task<ISubscription> SubscribeAsync<TIgnored>(
        this IChannel channel, string filter, Func<Message, ValueTask<TIgnored>> handler, SubscribeOptions options,
        CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(handler);
        return channel.SubscribeAsync(filter, message => new ValueTask(handler(message).AsTask()), options, cancellationToken);
    }

    /// <inheritdoc cref="SubscribeAsync(IChannel, string, Func{Message, ValueTask}, SubscribeOptions, CancellationToken)"/>
    public static Task<ISubscription> SubscribeAsync(
        this IChannel channel, string filter, Action<Message> handler, SubscribeOptions options,
        CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(handler);
        return channel.SubscribeAsync(filter, Handle, options, cancellationToken);

        ValueTask Handle(Message message)
        {
            handler(message);
            return ValueTask.CompletedTask;
        }
    }

    /// <summary>Subscribes for <c>await foreach</c>.</summary>
    /// <exception cref="ArgumentException">The filter or an option is bad.</exception>
    /// <exception cref="CommandRefusedException">The broker refused it. If none answers now, a later refusal is a warning.</exception>
    public static Task<IMessageStream> SubscribeAsync(
        this IChannel channel, string filter, SubscribeOptions options, CancellationToken cancellationToken = default) =>
        TopicChannel.Of(channel).SubscribeAsync<IMessageStream>(filter, handler: null, options, serves: false, cancellationToken);
}
