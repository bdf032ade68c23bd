using System.Globalization;
using System.Text;
using HarakaMQ.Client.Contracts.Properties;
using HarakaMQ.Client.Core;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Client.Runtime;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Client.Api.Topics;

/// <summary>A request is a mandatory message with its timeout as its deadline, and <c>ReplyTo</c> and <c>CorrelationId</c>.</summary>
internal static class Requests
{
    private const int MaxFailureBytes = 4096;

    public static async Task<Message> SendAsync(
        TopicChannel channel, string topic, ReadOnlyMemory<byte> body, TimeSpan timeout, PublishOptions options,
        CancellationToken cancellationToken)
    {
        ArgumentNullException.ThrowIfNull(topic);
        cancellationToken.ThrowIfCancellationRequested();
        channel.ThrowIfClosed();
        if ((Names.CheckTopic(topic) ?? Check(timeout, options)) is { } problem)
            throw new ArgumentException($"Not sent: {problem}");

        ClientRuntime runtime = channel.Runtime;
        Instant deadline = default;
        (ReplyInbox inbox, ulong id, Task<Message> reply) = Begin(runtime, topic, out bool isInboxReady);
        using var waiting = CancellationTokenSource.CreateLinkedTokenSource(cancellationToken);
        waiting.CancelAfter(timeout);
        try
        {
            var properties = new BasicProperties { ReplyTo = inbox.Name, CorrelationId = id.ToString(CultureInfo.InvariantCulture) };
            Envelope envelope = (options with { ValidFor = timeout }).ToEnvelope(topic, properties);
            envelope = envelope with { Exchange = Names.RequestExchange, Mandatory = true };
            deadline = DeviceClock.Now + timeout;

            // A saved request waits for the declarations before it by itself.
            if (options.AtMostOnce && !isInboxReady)
            {
                body = body.ToArray();
                await runtime.AllDeclaredAsync().WaitAsync(waiting.Token).ConfigureAwait(false);
            }

            if (runtime.IsBrokerOld)
                throw new CommandRefusedException($"Not sent: {Explanations.NeedsVersion2("requests")}");

            await channel.SendAsync(envelope, body, options.AtMostOnce, new PublishOrigin(inbox, id), waiting.Token).ConfigureAwait(false);
            return await reply.WaitAsync(waiting.Token).ConfigureAwait(false);
        }
        catch (OperationCanceledException) when (!cancellationToken.IsCancellationRequested)
        {
            // A timer may ring a little early, and the caller must not hear of the timeout while the request can still start.
            while (DeviceClock.Now <= deadline + TimeSpan.FromMilliseconds(1))
                await Task.Delay(1, CancellationToken.None).ConfigureAwait(false);
            throw new TimeoutException(string.Create(
                CultureInfo.InvariantCulture,
                $"No reply to '{topic}' came within {timeout.TotalSeconds:0.###} s. The request may have run, and will not start now."));
        }
        finally
        {
            lock (runtime.Gate)
                inbox.Remove(id);
        }
    }

    public static Task<ISubscription> ServeAsync(
        TopicChannel channel, string filter, Func<Message, ValueTask<ReadOnlyMemory<byte>>> handler, SubscribeOptions? options,
        CancellationToken cancellationToken) =>
        channel.SubscribeAsync<ISubscription>(
            filter, request => AnswerAsync(channel, request, handler), options ?? new SubscribeOptions(), serves: true, cancellationToken);

    private static string? Check(TimeSpan timeout, PublishOptions options) =>
        timeout <= TimeSpan.Zero || timeout > ConnectionSettings.LongestWait
            ? $"the timeout is {timeout} and must be positive, and at most two days."
        : options is { Retain: true } or { ValidFor: not null } or { ExpiresAfter: not null }
            ? "a request is valid for its timeout, and is not retained."
        : null;

    private static (ReplyInbox, ulong, Task<Message>) Begin(ClientRuntime runtime, string topic, out bool isInboxReady)
    {
        if (runtime.Replies is not { Buffer.IsClosed: false })
            runtime.Declare(() => runtime.Replies = runtime.Replies is { Buffer.IsClosed: false } open ? open : new(runtime.Core));

        lock (runtime.Gate)
        {
            runtime.ThrowIfEnded();
            runtime.Core.CheckInIfSilent(DeviceClock.Now);
            ReplyInbox inbox = runtime.Replies!;
            isInboxReady = runtime.Core.Outbox.Control.ConfirmedNumber >= inbox.Buffer.RequestNumber;
            (ulong id, Task<Message> reply) = inbox.Add(topic);
            return (inbox, id, reply);
        }
    }

    private static async ValueTask AnswerAsync(
        TopicChannel channel, Message request, Func<Message, ValueTask<ReadOnlyMemory<byte>>> handler)
    {
        BasicProperties asked = request.ReadProperties();
        var properties = new BasicProperties { CorrelationId = asked.CorrelationId };
        try
        {
            await ReplyAsync(await handler(request).ConfigureAwait(false)).ConfigureAwait(false);
        }
        catch (Exception error) when (!channel.IsStopping)
        {
            channel.ReportCallbackException(error, $"a handler of requests to '{request.Topic}'");
            properties.Headers = new Dictionary<string, object?> { [ReplyInbox.FailureHeader] = error.GetType().FullName };
            await ReplyAsync(Encoding.UTF8.GetBytes(Names.Truncate(error.Message, MaxFailureBytes))).ConfigureAwait(false);
        }

        // Any other name would let a caller publish with the rights of whoever serves it.
        ValueTask ReplyAsync(ReadOnlyMemory<byte> body) =>
            asked.ReplyTo is { } inbox && inbox.StartsWith(Names.GeneratedPrefix, StringComparison.Ordinal)
                ? channel.SendAsync(
                    new Envelope(inbox, Exchange: "", Properties: PropertiesCodec.Write(properties)), body, request.IsAtMostOnce, default,
                    CancellationToken.None)
                : ValueTask.CompletedTask;
    }
}
