using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;

namespace HarakaMQ.Client.Api.Services;

/// <summary>Reads one subscription while the host runs. It has a channel of its own, whose close lets the running handler finish.</summary>
internal sealed class HandlerService(IServiceProvider services, Func<IChannel, CancellationToken, Task> subscribe) : IHostedService
{
    private IChannel? _channel;

    public async Task StartAsync(CancellationToken cancellationToken)
    {
        _channel = await services.GetRequiredService<IConnection>().CreateChannelAsync(null, cancellationToken).ConfigureAwait(false);
        await subscribe(_channel, services.GetService<IHostApplicationLifetime>()?.ApplicationStopping ?? default).ConfigureAwait(false);
    }

    public Task StopAsync(CancellationToken cancellationToken) => _channel?.CloseAsync(cancellationToken) ?? Task.CompletedTask;
}
