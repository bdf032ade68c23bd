using System.Net;
using System.Net.Sockets;
using Microsoft.AspNetCore.Connections;
using Microsoft.AspNetCore.Hosting.Server;
using Microsoft.AspNetCore.Http;
using Microsoft.AspNetCore.Http.Features;
using Microsoft.AspNetCore.Server.Kestrel.Core;
using Microsoft.AspNetCore.Server.Kestrel.Transport.Sockets;
using Microsoft.Extensions.Logging.Abstractions;
using Microsoft.Extensions.Options;

namespace HarakaMQ.Broker.Hosting.Http;

/// <summary>
/// Kestrel alone, on a port that is open and has had its first caller. A web host would cost memory, and would read the settings and
/// take the signals of the app that embeds the broker.
/// </summary>
internal sealed class WebServer(HttpPort port, Socket first, Routes routes)
    : IConnectionListenerFactory, IConnectionListener, IHttpApplication<HttpContext>
{
    private const int MaxConnections = 64;
    private const int MaxRequestBytes = 32 * 1024;
    private static readonly TimeSpan StopLimit = TimeSpan.FromSeconds(1);

    private readonly SocketConnectionContextFactory _connections =
        new(new SocketConnectionFactoryOptions { IOQueueCount = 0, MaxReadBufferSize = 2 * MaxRequestBytes }, NullLogger.Instance);

    private Socket? _first = first;

    public EndPoint EndPoint => port.EndPoint!;

    public static async Task RunAsync(HttpPort port, Socket first, Routes routes, Task closed)
    {
        var options = new KestrelServerOptions { AddServerHeader = false };
        options.Limits.MaxConcurrentConnections = MaxConnections;
        options.Limits.MaxRequestBodySize = 0;
        options.Limits.MaxRequestHeadersTotalSize = MaxRequestBytes;
        options.Limits.RequestHeadersTimeout = TimeSpan.FromSeconds(10);
        options.Limits.KeepAliveTimeout = TimeSpan.FromSeconds(30);
        options.Listen(port.EndPoint!, listen => listen.Protocols = HttpProtocols.Http1);

        var server = new WebServer(port, first, routes);
        using var kestrel = new KestrelServer(Options.Create(options), server, NullLoggerFactory.Instance);
        await kestrel.StartAsync(server, CancellationToken.None).ConfigureAwait(false);
        await closed.ConfigureAwait(false);
        using var limit = new CancellationTokenSource(StopLimit);
        await kestrel.StopAsync(limit.Token).ConfigureAwait(false);
    }

    public ValueTask<IConnectionListener> BindAsync(EndPoint endpoint, CancellationToken cancellationToken = default) => new(this);

    public async ValueTask<ConnectionContext?> AcceptAsync(CancellationToken cancellationToken = default)
    {
        while ((Interlocked.Exchange(ref _first, null) ?? await port.AcceptAsync().ConfigureAwait(false)) is { } socket)
        {
            try
            {
                socket.NoDelay = true;
                return _connections.Create(socket);
            }
            catch (SocketException)
            {
                // The caller has hung up. Kestrel would take the error for the port's, and accept no more.
                socket.Dispose();
            }
        }

        return null;
    }

    public ValueTask UnbindAsync(CancellationToken cancellationToken = default)
    {
        port.Dispose();
        return default;
    }

    public ValueTask DisposeAsync()
    {
        _connections.Dispose();
        return default;
    }

    public HttpContext CreateContext(IFeatureCollection contextFeatures) => new DefaultHttpContext(contextFeatures);

    public Task ProcessRequestAsync(HttpContext context) => routes.ServeAsync(context);

    public void DisposeContext(HttpContext context, Exception? exception)
    {
    }
}
