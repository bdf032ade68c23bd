using System.Diagnostics;
using HarakaMQ.Client.Contracts.Properties;
using HarakaMQ.Client.Core;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Client.Diagnostics;

/// <summary>
/// Spans for publishes and handlers, under OpenTelemetry's names. Callers test <see cref="IsOn"/> first, and do nothing more without it.
/// </summary>
internal static class Tracing
{
    private static readonly ActivitySource Source = new(Telemetry.Name);

    public static bool IsOn => Source.HasListeners();

    /// <summary>Calls <paramref name="send"/> with the trace context added. It throws at once if that does, as without tracing.</summary>
    public static ValueTask Send(
        Func<Envelope, ReadOnlyMemory<byte>, CancellationToken, ValueTask> send, Envelope envelope, ReadOnlyMemory<byte> body,
        CancellationToken cancellationToken)
    {
        BasicProperties properties = PropertiesCodec.Read(envelope.Properties ?? [], null, out _);
        string destination = Destination(envelope.Exchange, envelope.RoutingKey);
        Activity? caller = Activity.Current;
        ExecutionContext? callersContext = ExecutionContext.Capture();

        // A message that is passed on outside any span stays in the trace that it came with.
        Activity? span = Source.StartActivity(
            $"send {destination}", ActivityKind.Producer, caller is null ? TraceHeaders.Read(properties) : default,
            Tags("send", destination, envelope.RoutingKey, properties, body.Length));

        // Later calls must not inherit the span. Setting Activity.Current back fails if the caller's has ended.
        if (callersContext is not null)
            ExecutionContext.Restore(callersContext);
        try
        {
            // Without a span the caller's context still goes along, so that the receiver keeps to the decision not to sample.
            envelope = envelope with { Properties = TraceHeaders.Write(properties, envelope.Properties, span ?? caller) };
            ValueTask sent = send(envelope, body, cancellationToken);
            return span is null ? sent : EndAfterAsync(span, sent);
        }
        catch (Exception error) when (span is not null)
        {
            Fail(span, error);
            span.Stop();
            throw;
        }
    }

    /// <summary>Runs a handler inside the span of its message.</summary>
    public static async ValueTask ProcessAsync<TArgument>(
        string subscription, Delivered delivered, Func<TArgument, ValueTask> handler, TArgument argument)
    {
        // A handler's loop has inherited whatever was current at the subscription, which has nothing to do with this message.
        Activity.Current = null;
        using Activity? span = StartProcess(subscription, delivered);
        try
        {
            await handler(argument).ConfigureAwait(false);
        }
        catch (Exception error) when (span is not null)
        {
            Fail(span, error);
            throw;
        }
    }

    /// <param name="subscription">The filter or the queue.</param>
    /// <param name="delivered">The message.</param>
    public static Activity? StartProcess(string subscription, in Delivered delivered)
    {
        (string exchange, string routingKey, byte[] encoded) = delivered.Metadata;
        BasicProperties properties = PropertiesCodec.Read(encoded, null, out _);
        ActivityTagsCollection tags = Tags("process", Destination(exchange, routingKey), routingKey, properties, delivered.Body.Length);
        tags["messaging.destination.subscription.name"] = subscription;
        return Source.StartActivity($"process {subscription}", ActivityKind.Consumer, TraceHeaders.Read(properties), tags);
    }

    // On the default and topic exchanges, the routing key names the queue or topic, which says more.
    private static string Destination(string? exchange, string routingKey) =>
        exchange is null or "" or Names.TopicExchange ? routingKey : exchange;

    // A tag without a value is left out.
    private static ActivityTagsCollection Tags(
        string operation, string destination, string routingKey, BasicProperties properties, int bodyBytes) => new()
        {
            [Telemetry.System.Key] = Telemetry.System.Value,
            ["messaging.operation.name"] = operation,
            ["messaging.operation.type"] = operation,
            ["messaging.destination.name"] = destination,
            ["messaging.harakamq.destination.routing_key"] = routingKey,
            ["messaging.message.body.size"] = bodyBytes,
            ["messaging.message.id"] = properties.MessageId,
            ["messaging.message.conversation_id"] = properties.CorrelationId,
        };

    private static async ValueTask EndAfterAsync(Activity span, ValueTask sent)
    {
        using (span)
        {
            try
            {
                await sent.ConfigureAwait(false);
            }
            catch (Exception error)
            {
                Fail(span, error);
                throw;
            }
        }
    }

    private static void Fail(Activity span, Exception error) =>
        span.SetStatus(ActivityStatusCode.Error, error.Message).SetTag("error.type", error.GetType().FullName);
}
