using System.IO.Pipelines;
using System.Net.WebSockets;
using System.Threading.Channels;
using HarakaMQ.Broker.Hosting.Ports;
using HarakaMQ.Protocol;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Connections;
using Microsoft.AspNetCore.Http;
using Microsoft.AspNetCore.Http.Features;
using Microsoft.AspNetCore.WebSockets;
using Microsoft.Extensions.Logging.Abstractions;
using Microsoft.Extensions.Options;

namespace HarakaMQ.Broker.Hosting.Listeners;

/// <summary>Takes callers through HTTP's upgrade, and hands each to MQTT or to a tunnel.</summary>
internal sealed class WebSocketServer : WebServer
{
    private const string MqttPath = "/mqtt";
    private const string TunnelPath = "/haraka";

    private readonly Channel<ConnectionContext> _accepted = Channel.CreateBounded<ConnectionContext>(Callers.MaxStrangers);
    private readonly TunnelTable _tunnels = new();
    private readonly WebSocketMiddleware _upgrades;
    private readonly bool _isLocalOnly;
    private readonly Task _serving;

    /// <param name="isLocalOnly">Whether the broker takes anyone only because it listens on loopback.</param>
    public WebSocketServer(bool isLocalOnly)
    {
        _isLocalOnly = isLocalOnly;
        _upgrades = new WebSocketMiddleware(
            RouteAsync, Options.Create(new WebSocketOptions { KeepAliveInterval = TimeSpan.Zero }), NullLoggerFactory.Instance);
        _serving = ServeUntilAsync(_accepted.Reader.Completion, maxConnections: null);
    }

    /// <summary>Ends when Kestrel is done with the caller.</summary>
    public Task ServeAsync(Caller caller, Stream stream)
    {
        var connection = new Connection(caller, stream);
        return _accepted.Writer.TryWrite(connection) ? connection.Done : Task.CompletedTask;
    }

    public Task StopAsync()
    {
        _accepted.Writer.TryComplete();
        return _serving;
    }

    public override async ValueTask<ConnectionContext?> AcceptAsync(CancellationToken cancellationToken = default) =>
        await _accepted.Reader.WaitToReadAsync(CancellationToken.None).ConfigureAwait(false)
            && _accepted.Reader.TryRead(out ConnectionContext? next) ? next : null;

    public override Task ProcessRequestAsync(HttpContext context) => _upgrades.Invoke(context);

    // Any web page may open a WebSocket to this machine, and browsers say which it is.
    private static bool IsLocal(string origin) =>
        origin == "" || (Uri.TryCreate(origin, UriKind.Absolute, out Uri? page) && page.IsLoopback);

    private static Task RefuseAsync(HttpContext context, int status, string cause)
    {
        context.Features.GetRequiredFeature<Caller>().Note(cause);
        context.Response.StatusCode = status;
        context.Response.ContentType = "text/plain; charset=utf-8";
        context.Response.Headers.XContentTypeOptions = "nosniff";
        context.Response.Headers.Connection = "close";
        return context.Response.WriteAsync($"Refused: {cause}.\n", CancellationToken.None);
    }

    private Task RouteAsync(HttpContext context)
    {
        // Mosquitto serves any path, so clients that come from it often name none.
        string? mqtt = context.WebSockets.WebSocketRequestedProtocols.FirstOrDefault(name => name is "mqtt" or "mqttv3.1");
        string path = context.Request.Path.Value?.TrimEnd('/') is { Length: > 0 } named ? named : mqtt is null ? "" : MqttPath;
        string origin = context.Request.Headers.Origin.ToString();
        return !context.WebSockets.IsWebSocketRequest || path is not (MqttPath or TunnelPath)
            ? RefuseAsync(context, StatusCodes.Status404NotFound, $"this port serves only WebSocket, at {MqttPath} and {TunnelPath}")
            : _isLocalOnly && !IsLocal(origin) ? RefuseAsync(
                context, StatusCodes.Status403Forbidden,
                $"a page of '{Names.Show(origin)}' may use only a broker that has a SecretFile or AllowAnonymous")
            : UpgradeAsync(context, path, mqtt);
    }

    private async Task UpgradeAsync(HttpContext context, string path, string? mqtt)
    {
        Caller caller = context.Features.GetRequiredFeature<Caller>();
        using WebSocket socket = await context.WebSockets.AcceptWebSocketAsync(path == MqttPath ? mqtt : null).ConfigureAwait(false);
        await (path == MqttPath ? StreamPump.RunAsync(caller, new WebSocketLink(socket)) : _tunnels.RunAsync(caller, socket))
            .ConfigureAwait(false);
    }

    private sealed class Connection : DefaultConnectionContext, IDuplexPipe
    {
        private readonly TaskCompletionSource _done = new(TaskCreationOptions.RunContinuationsAsynchronously);
        private readonly Caller _caller;

        public Connection(Caller caller, Stream stream)
        {
            _caller = caller;
            Input = PipeReader.Create(stream, new StreamPipeReaderOptions(leaveOpen: true, useZeroByteReads: true));
            Output = PipeWriter.Create(stream, new StreamPipeWriterOptions(leaveOpen: true));
            Transport = this;
            Features.Set(caller);
        }

        public PipeReader Input { get; }

        public PipeWriter Output { get; }

        public Task Done => _done.Task;

        public override void Abort(ConnectionAbortedException abortReason) => _caller.Socket.Dispose();

        public override ValueTask DisposeAsync()
        {
            _done.TrySetResult();
            return base.DisposeAsync();
        }
    }
}
