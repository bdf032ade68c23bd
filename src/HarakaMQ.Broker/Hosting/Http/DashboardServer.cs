using System.Net.Sockets;
using HarakaMQ.Broker.Hosting.Ports;
using Microsoft.AspNetCore.Connections;
using Microsoft.AspNetCore.Http;
using Microsoft.AspNetCore.Server.Kestrel.Transport.Sockets;
using Microsoft.Extensions.Logging.Abstractions;

namespace HarakaMQ.Broker.Hosting.Http;

/// <summary>Serves a port that is open and has had its first caller.</summary>
internal sealed class DashboardServer(TcpPort port, Socket first, Routes routes, SocketConnectionContextFactory connections) : WebServer
{
    private const int MaxConnections = 64;

    private Socket? _first = first;

    public static async Task RunAsync(TcpPort port, Socket first, Routes routes)
    {
        var options = new SocketConnectionFactoryOptions { IOQueueCount = 0, MaxReadBufferSize = 2 * MaxRequestBytes };
        using var connections = new SocketConnectionContextFactory(options, NullLogger.Instance);
        await new DashboardServer(port, first, routes, connections).ServeUntilAsync(port.Closed, MaxConnections).ConfigureAwait(false);
    }

    public override async ValueTask<ConnectionContext?> AcceptAsync(CancellationToken cancellationToken = default)
    {
        while ((Interlocked.Exchange(ref _first, null) ?? await port.AcceptAsync().ConfigureAwait(false)) is { } socket)
        {
            try
            {
                socket.NoDelay = true;
                return connections.Create(socket);
            }
            catch (SocketException)
            {
                // The caller has hung up. Kestrel would take the error for the port's, and accept no more.
                socket.Dispose();
            }
        }

        return null;
    }

    public override Task ProcessRequestAsync(HttpContext context) => routes.ServeAsync(context);
}
