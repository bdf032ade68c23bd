using HarakaMQ.Protocol;
using Microsoft.Extensions.Diagnostics.HealthChecks;

namespace HarakaMQ.Broker.Services;

/// <summary>Degraded is a broker that runs and confirms nothing, which a restart would not cure.</summary>
internal sealed class BrokerHealthCheck(BrokerService? service) : IHealthCheck
{
    public Task<HealthCheckResult> CheckHealthAsync(HealthCheckContext context, CancellationToken cancellationToken = default)
    {
        HealthStatus down = context.Registration.FailureStatus;
        return Task.FromResult(service?.Broker switch
        {
            null when service is null => new(down, "No broker is registered. Call AddHarakaBroker on the services too."),
            null => new(down, "The broker has not started."),
            { Completion: { IsCompleted: true } end } =>
                new(down, end.Exception?.InnerException?.Message ?? "The broker has stopped.", end.Exception?.InnerException),
            { Life.Failed: { IsCompleted: true } failed } => new(down, $"The broker is recovering. {failed.Result.Message}"),
            var broker => broker.Life.Inspect(Judge),
        });
    }

    private static HealthCheckResult Judge(BrokerCore core) => (core.Cluster, core.Board.Disk.Check()) switch
    {
        ({ Reach: Reach.Leaving }, _) => HealthCheckResult.Degraded("The broker is handing its clients over."),
        ({ IsCurrent: false }, _) =>
            HealthCheckResult.Degraded("The broker is not in step with a majority of its cluster. Check the other members."),
        (_, Verdict.DiskLimit) =>
            HealthCheckResult.Degraded("The log has reached MaxDiskBytes, so publishes wait. Drain the queues, or raise the limit."),
        (_, Verdict.DiskFull) => HealthCheckResult.Degraded("The disk is nearly full, so publishes wait. Make room on it."),
        _ => HealthCheckResult.Healthy(),
    };
}
