using System.Diagnostics.Metrics;
using HarakaMQ.Client.Events;
using HarakaMQ.Client.Runtime;

namespace HarakaMQ.Client.Diagnostics;

/// <summary>Sums over the process's connections. They are read when a listener collects, so no message pays for them.</summary>
internal static class ClientMetrics
{
    private static readonly Meter Meter = new(Telemetry.Name);
    private static readonly HashSet<ClientRuntime> Live = [];
    private static readonly Counter<long> Warnings = Meter.CreateCounter<long>(
        "haraka.client.warnings", "{warning}", "Recoveries that may have cost or repeated messages.");

    // What ended connections had counted, so that the counters never go back.
    private static (long Sent, long Consumed) _ended;

    static ClientMetrics()
    {
        Meter.CreateObservableCounter(
            "messaging.client.sent.messages", () => Sum(it => it.Sent), "{message}", "Messages saved for sending.");
        Meter.CreateObservableCounter(
            "messaging.client.consumed.messages", () => Sum(it => it.Consumed), "{message}", "Messages given to the app.");
        Meter.CreateObservableUpDownCounter(
            "haraka.client.outbox.messages", () => Sum(it => it.Unconfirmed), "{message}", "Messages that are saved and not confirmed.");
        Meter.CreateObservableUpDownCounter(
            "haraka.client.outbox.size", () => Sum(it => it.UnconfirmedBytes), "By", "The size of the unconfirmed messages.");
        Meter.CreateObservableUpDownCounter("haraka.client.connections", CountByState, "{connection}", "Open connections.");
    }

    public static void Add(ClientRuntime runtime)
    {
        lock (Live)
            Live.Add(runtime);
    }

    /// <summary>Must not be called under a gate. Returns the connection's last state.</summary>
    public static ConnectionStats Remove(ClientRuntime runtime)
    {
        ConnectionStats last = runtime.ConnectionStats;
        lock (Live)
        {
            Live.Remove(runtime);
            _ended = (_ended.Sent + last.Sent, _ended.Consumed + last.Consumed);
        }

        return last;
    }

    public static void CountWarning(WarningKind kind)
    {
        if (Warnings.Enabled)
            Warnings.Add(1, Telemetry.System, new("haraka.warning.kind", kind.ToString()));
    }

    private static (ConnectionStats[] Live, ConnectionStats Ended) Collect()
    {
        ClientRuntime[] live;
        ConnectionStats ended;
        lock (Live)
        {
            live = [.. Live];
            ended = new ConnectionStats { Sent = _ended.Sent, Consumed = _ended.Consumed };
        }

        return (Array.ConvertAll(live, runtime => runtime.ConnectionStats), ended);
    }

    private static Measurement<long> Sum(Func<ConnectionStats, long> part)
    {
        (ConnectionStats[] live, ConnectionStats ended) = Collect();
        return new Measurement<long>(live.Sum(part) + part(ended), Telemetry.System);
    }

    private static IEnumerable<Measurement<long>> CountByState()
    {
        ConnectionStats[] live = Collect().Live;
        return Enum.GetValues<ConnectionState>().Select(state => new Measurement<long>(
            live.Count(it => it.State == state), Telemetry.System, new("haraka.connection.state", state.ToString().ToLowerInvariant())));
    }
}
