using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;

namespace HarakaMQ.Client.Api.Services;

/// <summary>Opens the connection with the host, so that a bad setting stops the start and what an earlier run left is sent.</summary>
internal sealed class ConnectionOpener(IServiceProvider services) : IHostedService
{
    public Task StartAsync(CancellationToken cancellationToken)
    {
        services.GetRequiredService<IConnection>();
        return Task.CompletedTask;
    }

    // The container closes it later, so that other services can still publish while they stop.
    public Task StopAsync(CancellationToken cancellationToken) => Task.CompletedTask;
}
