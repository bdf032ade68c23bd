using HarakaMQ.Client.Runtime;
using Microsoft.Extensions.Diagnostics.HealthChecks;

namespace HarakaMQ.Client.Api.Services;

/// <param name="open">Called during the check, so that a connection that cannot be opened is reported and not thrown.</param>
internal sealed class ConnectionHealthCheck(Func<IConnection> open) : IHealthCheck
{
    public Task<HealthCheckResult> CheckHealthAsync(HealthCheckContext context, CancellationToken cancellationToken = default)
    {
        IConnection connection = open();
        var data = new Dictionary<string, object> { ["unconfirmed"] = connection.UnconfirmedCount };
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
        { State: ConnectionState.Idle } => (HealthStatus.Healthy, "No broker has been asked anything yet."),
        { State: ConnectionState.Offline } => (HealthStatus.Degraded, $"No broker answers at {runtime.AddressesTried}."),
        { State: ConnectionState.Blocked, BlockedBy: { } reason } => (HealthStatus.Degraded, reason),
        { State: ConnectionState.Suspended } => (HealthStatus.Degraded, "The connection is suspended until ResumeAsync."),
        _ => (HealthStatus.Healthy, "Online."),
    };
}
