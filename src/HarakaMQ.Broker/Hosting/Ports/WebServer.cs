using System.Net;
using Microsoft.AspNetCore.Connections;
using Microsoft.AspNetCore.Hosting.Server;
using Microsoft.AspNetCore.Http;
using Microsoft.AspNetCore.Http.Features;
using Microsoft.AspNetCore.Server.Kestrel.Core;
using Microsoft.Extensions.Logging.Abstractions;
using Microsoft.Extensions.Options;

namespace HarakaMQ.Broker.Hosting.Ports;

/// <summary>
/// Kestrel alone, on connections that its owner accepts. A web host would cost memory, and would read the settings and take the signals
/// of the app that embeds the broker.
/// </summary>
internal abstract class WebServer : IConnectionListenerFactory, IConnectionListener, IHttpApplication<HttpContext>
{
    protected const int MaxRequestBytes = 32 * 1024;
    private static readonly TimeSpan StopLimit = TimeSpan.FromSeconds(1);

    /// <summary>Kestrel needs one, and never binds it.</summary>
    public EndPoint EndPoint { get; } = new IPEndPoint(IPAddress.Loopback, 0);

    /// <summary>Null once there will be no more.</summary>
    public abstract ValueTask<ConnectionContext?> AcceptAsync(CancellationToken cancellationToken = default);

    public abstract Task ProcessRequestAsync(HttpContext context);

    public ValueTask<IConnectionListener> BindAsync(EndPoint endpoint, CancellationToken cancellationToken = default) => new(this);

    public ValueTask UnbindAsync(CancellationToken cancellationToken = default) => default;

    public ValueTask DisposeAsync() => default;

    public HttpContext CreateContext(IFeatureCollection contextFeatures) => new DefaultHttpContext(contextFeatures);

    public void DisposeContext(HttpContext context, Exception? exception)
    {
    }

    protected async Task ServeUntilAsync(Task closed, int? maxConnections)
    {
        var options = new KestrelServerOptions { AddServerHeader = false };
        options.Limits.MaxConcurrentConnections = maxConnections;
        options.Limits.MaxRequestBodySize = 0;
        options.Limits.MaxRequestHeadersTotalSize = MaxRequestBytes;
        options.Limits.RequestHeadersTimeout = TimeSpan.FromSeconds(10);
        options.Limits.KeepAliveTimeout = TimeSpan.FromSeconds(30);
        options.Listen(EndPoint, listen => listen.Protocols = HttpProtocols.Http1);

        using var kestrel = new KestrelServer(Options.Create(options), this, NullLoggerFactory.Instance);
        await kestrel.StartAsync(this, CancellationToken.None).ConfigureAwait(false);
        await closed.ConfigureAwait(false);
        using var limit = new CancellationTokenSource(StopLimit);
        await kestrel.StopAsync(limit.Token).ConfigureAwait(false);
    }
}
