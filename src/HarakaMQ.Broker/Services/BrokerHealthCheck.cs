using HarakaMQ.Broker.Management;
using Microsoft.Extensions.Diagnostics.HealthChecks;

namespace HarakaMQ.Broker.Services;

/// <summary>Reports a broker that confirms nothing, or whose uplink waits, as degraded, since a restart would not help it.</summary>
internal sealed class BrokerHealthCheck(BrokerService? service) : IHealthCheck
{
    public Task<HealthCheckResult> CheckHealthAsync(HealthCheckContext context, CancellationToken cancellationToken = default)
    {
        HealthStatus down = context.Registration.FailureStatus;
        string? trouble = null;
        return Task.FromResult(service?.Broker switch
        {
            null when service is null => new(down, "No broker is registered. Call AddHarakaBroker on the services too."),
            null => new(down, "The broker has not started."),
            { Completion: { IsCompleted: true } end } =>
                new(down, end.Exception?.InnerException?.Message ?? "The broker has stopped.", end.Exception?.InnerException),
            { Instance.Failed: { IsCompleted: true } failed } => new(down, $"The broker is recovering. {failed.Result.Message}"),
            var broker => !broker.Instance.TryLook((view, _) => trouble = OverviewReport.Trouble(view) ?? view.Uplink?.Problem)
                ? new(down, "The broker has stopped.")
                : trouble is null ? HealthCheckResult.Healthy() : HealthCheckResult.Degraded(trouble),
        });
    }
}
