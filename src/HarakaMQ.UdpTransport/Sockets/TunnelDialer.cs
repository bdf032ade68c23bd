using System.Net.WebSockets;
using HarakaMQ.Primitives;

namespace HarakaMQ.UdpTransport.Sockets;

/// <summary>
/// Opens a dialer's tunnel when there is a datagram for it, through the system's HTTP proxy. Used under the driver's gate.
/// </summary>
internal sealed class TunnelDialer : IDisposable
{
    private const string DefaultPath = "/haraka";
    private static readonly TimeSpan MinSpacing = TimeSpan.FromMilliseconds(500);

    // TCP would retry a dead path for minutes, where a new connection may work at once.
    private static readonly TimeSpan SilenceLimit = TimeSpan.FromSeconds(10);

    private readonly Uri _uri;
    private readonly EndpointDriver _driver;
    private readonly Action _lost;
    private (Tunnel Tunnel, ClientWebSocket Socket)? _open;
    private Instant _openedAt = Instant.LongAgo;
    private Instant _unansweredSince;
    private string? _problem;

    /// <param name="uri">One that passes <see cref="Check"/>.</param>
    /// <param name="driver">Its datagrams for the tunnel come here from now on.</param>
    /// <param name="lost">Called when a tunnel that worked has broken, after which the broker cannot reach the client.</param>
    public TunnelDialer(Uri uri, EndpointDriver driver, Action lost)
    {
        _uri = uri.AbsolutePath == "/" ? new UriBuilder(uri) { Path = DefaultPath }.Uri : uri;
        _driver = driver;
        _lost = lost;
        driver.Tunnels = Send;
    }

    /// <summary>What is wrong with the address, or null.</summary>
    public static string? Check(Uri uri) => uri is { IsAbsoluteUri: true, Scheme: "ws" or "wss", UserInfo: "", Fragment: "" } ? null
        : "must begin with ws:// or wss://, and have no user name or '#', as in wss://broker.example/haraka.";

    /// <summary>Drops the tunnel. The next datagram opens another.</summary>
    public void Close()
    {
        // Disposing it could run its continuations here, under the gate.
        if (_open is var (_, socket))
            _ = Task.Run(socket.Dispose);
        _open = null;
    }

    /// <summary>What is queued, such as a last acknowledgement, is still sent if the process lasts.</summary>
    public void Dispose()
    {
        if (_open is var (tunnel, socket))
        {
            tunnel.Close();
            _ = Task.Delay(SilenceLimit).ContinueWith(_ => socket.Dispose(), TaskScheduler.Default);
        }

        _open = null;
    }

    /// <summary>What was tried, for the end of an error message. A query may hold a secret, and is left out.</summary>
    public override string ToString() => $" or {_uri.GetLeftPart(UriPartial.Path)}{(_problem is null ? "" : $" ({_problem})")}";

    private void Send(ReadOnlySpan<byte> datagram, PeerAddress to)
    {
        Instant now = _driver.Now;
        if (_open?.Tunnel.LastHeard >= _unansweredSince)
            _unansweredSince = now;
        else if (now - _unansweredSince > SilenceLimit)
            Close();

        if (_open is null && now - _openedAt >= MinSpacing)
        {
            var tunnel = new Tunnel(_driver, to);
            var socket = new ClientWebSocket { Options = { KeepAliveInterval = TimeSpan.Zero } };
            (_open, _openedAt, _unansweredSince) = ((tunnel, socket), now, now);
            using (ExecutionContext.SuppressFlow())
                _ = Task.Run(() => RunAsync(tunnel, socket));
        }

        _open?.Tunnel.Send(datagram);
    }

    private async Task RunAsync(Tunnel tunnel, ClientWebSocket socket)
    {
        string? problem = null;
        try
        {
            await socket.ConnectAsync(_uri, CancellationToken.None).ConfigureAwait(false);
            problem = await tunnel.RunAsync(socket).ConfigureAwait(false) ? null : "what answers there is no HarakaMQ broker";
        }
        catch (Exception error) when (Tunnel.IsBroken(error))
        {
            problem = error.GetBaseException().Message.TrimEnd('.');
        }

        socket.Dispose();
        lock (_driver.Gate)
        {
            if (_open?.Tunnel != tunnel)
                return;

            (_open, _problem) = (null, problem);
            if (tunnel.LastHeard != Instant.LongAgo)
                _lost();
        }
    }
}
