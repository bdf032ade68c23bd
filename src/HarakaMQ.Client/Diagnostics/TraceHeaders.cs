using System.Diagnostics;
using System.Text;
using HarakaMQ.Client.Contracts.Properties;
using HarakaMQ.Protocol;

namespace HarakaMQ.Client.Diagnostics;

/// <summary>W3C trace context in a message's headers.</summary>
internal static class TraceHeaders
{
    private const string Parent = "traceparent";
    private const string State = "tracestate";

    // What the W3C asks to be passed on at least.
    private const int MaxStateBytes = 512;
    private const int MaxAddedBytes = MaxStateBytes + 128;

    /// <summary>Reads untrusted headers. A missing or malformed context is the default one.</summary>
    public static ActivityContext Read(IReadOnlyBasicProperties properties)
    {
        ActivityContext.TryParse(Text(properties, Parent), Bounded(Text(properties, State)), isRemote: true, out ActivityContext context);
        return context;
    }

    /// <summary>Encodes <paramref name="properties"/> anew with the context, unless that could take the headers over their limit.</summary>
    /// <param name="properties">A copy, which is changed.</param>
    /// <param name="encoded">The properties as they were encoded before.</param>
    /// <param name="activity">What the receiver's spans descend from.</param>
    public static byte[]? Write(BasicProperties properties, byte[]? encoded, Activity? activity)
    {
        if (activity is not { IdFormat: ActivityIdFormat.W3C } || encoded?.Length > Limits.MaxHeaderBytes - MaxAddedBytes)
            return encoded;

        IDictionary<string, object?> headers = properties.Headers ??= new Dictionary<string, object?>();
        headers[Parent] = activity.Id;
        if (Bounded(activity.TraceStateString) is { } state)
            headers[State] = state;
        else
            headers.Remove(State);
        return PropertiesCodec.Write(properties);
    }

    private static string? Bounded(string? state) => state is { Length: > 0 and <= MaxStateBytes } && Ascii.IsValid(state) ? state : null;

    private static string? Text(IReadOnlyBasicProperties properties, string name) =>
        properties.Headers?.TryGetValue(name, out object? value) == true && value is byte[] text ? Encoding.UTF8.GetString(text) : null;
}
