using HarakaMQ.Client.Runtime;
using HarakaMQ.UdpTransport.Sockets;
using Microsoft.Extensions.Diagnostics.HealthChecks;

namespace HarakaMQ.Client.Api.Services;

/// <param name="open">Called during the check, so that a connection that cannot be opened is reported and not thrown.</param>
internal sealed class ConnectionHealthCheck(Func<IConnection> open) : IHealthCheck
{
    // Long enough for any prober to see it, where only some messages fail.
    private static readonly TimeSpan ParkingShownFor = TimeSpan.FromMinutes(5);

    public Task<HealthCheckResult> CheckHealthAsync(HealthCheckContext context, CancellationToken cancellationToken = default)
    {
        IConnection connection = open();
        var data = new Dictionary<string, object> { ["unconfirmed"] = connection.UnconfirmedCount, ["refused"] = connection.RefusedCount };
        (HealthStatus status, string description) = connection switch
        {
            { CloseReason: { } reason } => (context.Registration.FailureStatus, $"The connection has ended: {reason.ReplyText}"),
            Connection ours => Assess(ours.Runtime),
            _ => (HealthStatus.Healthy, "Open."),
        };
        return Task.FromResult(new HealthCheckResult(status, description, connection.CloseReason?.Exception, data));
    }

    private static (HealthStatus, string) Assess(ClientRuntime runtime) => runtime.ConnectionStats switch
    {
        { State: ConnectionState.Offline } => (HealthStatus.Degraded, $"No broker answers at {runtime.AddressesTried}."),
        { State: ConnectionState.Blocked, BlockedBy: { } reason } => (HealthStatus.Degraded, reason),
        { State: ConnectionState.Suspended } => (HealthStatus.Degraded, "The connection is suspended until ResumeAsync."),
        _ when FindTrouble(runtime) is { } trouble => (HealthStatus.Degraded, trouble),
        { State: ConnectionState.Idle } => (HealthStatus.Healthy, "No broker has been asked anything yet."),
        _ => (HealthStatus.Healthy, "Online."),
    };

    private static string? FindTrouble(ClientRuntime runtime)
    {
        lock (runtime.Gate)
        {
            if (runtime.Core.Consumers.RefusedFilters.FirstOrDefault() is ({ } filter, var why))
                return $"The broker refused the subscription to '{filter}': {why}";
            if (runtime.Core.Outbox.Refused is { Count: > 0 } refused)
                return $"The outbox keeps {refused.Count} message(s) that a broker refused: {refused.Reason}";
            return runtime.LastParked is var (at, text) && DeviceClock.Now - at < ParkingShownFor ? text : null;
        }
    }
}
