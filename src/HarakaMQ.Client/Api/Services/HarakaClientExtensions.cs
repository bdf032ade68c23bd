using System.Diagnostics.CodeAnalysis;
using HarakaMQ.Client.Api.Services;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.DependencyInjection.Extensions;
using Microsoft.Extensions.Diagnostics.HealthChecks;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;
using Microsoft.Extensions.Options;

namespace HarakaMQ.Client;

/// <summary>The client in an app that has dependency injection.</summary>
public static class HarakaClientExtensions
{
    private const DynamicallyAccessedMemberTypes Constructors = DynamicallyAccessedMemberTypes.PublicConstructors;

    /// <summary>
    /// Adds one <see cref="IConnection"/> and one <see cref="IChannel"/> of it, which log to the app's loggers and close with the
    /// container. A host opens the connection as it starts. The settings are the options of type <see cref="ConnectionFactory"/>.
    /// </summary>
    public static IServiceCollection AddHarakaClient(this IServiceCollection services, Action<ConnectionFactory>? configure = null)
    {
        ArgumentNullException.ThrowIfNull(services);
        OptionsBuilder<ConnectionFactory> options = services.AddOptions<ConnectionFactory>();
        if (configure is not null)
            options.Configure(configure);

        // Neither waits for a broker, so blocking here costs only the opening of the outbox.
        services.TryAddSingleton(provider =>
        {
            ConnectionFactory factory = provider.GetRequiredService<IOptions<ConnectionFactory>>().Value;
            factory.LoggerFactory ??= provider.GetService<ILoggerFactory>();
            factory.HostStopping = provider.GetService<IHostApplicationLifetime>()?.ApplicationStopping ?? default;
            return factory.CreateConnection();
        });
        services.TryAddSingleton(provider => provider.GetRequiredService<IConnection>().CreateChannelAsync().GetAwaiter().GetResult());
        return services.AddHostedService<ConnectionOpener>();
    }

    /// <summary>Subscribes when the host starts, and gives each message to a <typeparamref name="THandler"/> in a new scope.</summary>
    /// <remarks>It uses the connection of <c>AddHarakaClient</c>. A bad option, or a refusal, stops the host's start.</remarks>
    public static IServiceCollection AddHarakaHandler<[DynamicallyAccessedMembers(Constructors)] THandler>(
        this IServiceCollection services, string filter, SubscribeOptions? options = null)
        where THandler : class, IMessageHandler =>
        AddHandler<THandler>(services, (channel, provider, stopping) => channel.SubscribeAsync(filter, async message =>
        {
            AsyncServiceScope scope = provider.CreateAsyncScope();
            await using (scope.ConfigureAwait(false))
                await scope.ServiceProvider.GetRequiredService<THandler>().HandleAsync(message, stopping).ConfigureAwait(false);
        }, options ?? new SubscribeOptions(), stopping));

    /// <summary>Serves requests while the host runs, and gives each to a <typeparamref name="THandler"/> in a new scope.</summary>
    /// <remarks>It uses the connection of <c>AddHarakaClient</c>. A bad option, or a refusal, stops the host's start.</remarks>
    public static IServiceCollection AddHarakaRequestHandler<[DynamicallyAccessedMembers(Constructors)] THandler>(
        this IServiceCollection services, string filter, SubscribeOptions? options = null)
        where THandler : class, IRequestHandler =>
        AddHandler<THandler>(services, (channel, provider, stopping) => channel.ServeAsync(filter, async request =>
        {
            AsyncServiceScope scope = provider.CreateAsyncScope();
            await using (scope.ConfigureAwait(false))
                return await scope.ServiceProvider.GetRequiredService<THandler>().HandleAsync(request, stopping).ConfigureAwait(false);
        }, options, stopping));

    /// <summary>
    /// Checks the container's <see cref="IConnection"/>, and sends nothing. It is unhealthy once it has ended, and degraded while it is
    /// offline, blocked or suspended, since publishes are still saved then. So it is while something is refused, or messages are parked.
    /// </summary>
    public static IHealthChecksBuilder AddHarakaClient(
        this IHealthChecksBuilder builder, string name = "haraka-client", IEnumerable<string>? tags = null)
    {
        ArgumentNullException.ThrowIfNull(builder);
        return builder.Add(new HealthCheckRegistration(
            name, provider => new ConnectionHealthCheck(provider.GetRequiredService<IConnection>), failureStatus: null, tags));
    }

    private static IServiceCollection AddHandler<[DynamicallyAccessedMembers(Constructors)] THandler>(
        IServiceCollection services, Func<IChannel, IServiceProvider, CancellationToken, Task> subscribe)
        where THandler : class
    {
        services.AddHarakaClient().TryAddScoped<THandler>();
        return services.AddSingleton<IHostedService>(
            provider => new HandlerService(provider, (channel, stopping) => subscribe(channel, provider, stopping)));
    }
}
