using System.Net;
using System.Net.Sockets;
using System.Runtime.CompilerServices;
using HarakaMQ.Broker.Management;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Broker.Hosting.Http;

/// <summary>
/// Turns the <c>Http</c> setting into a listening socket. It names no type of ASP.NET, which is loaded only when someone connects:
/// a broker that nobody watches does not pay for a web server.
/// </summary>
internal sealed class HttpPort : IDisposable
{
    private const int DefaultPort = 11180;
    private static readonly TimeSpan AcceptRetryDelay = TimeSpan.FromSeconds(1);

    private readonly TaskCompletionSource _closed = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private readonly ILogger _logger;
    private readonly Socket? _socket;
    private readonly string? _problem;

    /// <exception cref="BrokerException">The address is required and cannot be had.</exception>
    public HttpPort(IPEndPoint address, bool isRequired, ILogger logger)
    {
        _logger = logger;
        try
        {
            _socket = new Socket(address.AddressFamily, SocketType.Stream, ProtocolType.Tcp);
            if (address.Address.Equals(IPAddress.IPv6Any))
                _socket.DualMode = true;
            _socket.Bind(address);
            _socket.Listen(128);
            EndPoint = (IPEndPoint)_socket.LocalEndPoint!;
        }
        catch (SocketException error)
        {
            _socket?.Dispose();
            _problem = $"Cannot serve HTTP on {address}: {Explain(error)}";
            if (isRequired)
                throw new BrokerException(_problem, error);
        }
    }

    /// <summary>Null if the address could not be had.</summary>
    public IPEndPoint? EndPoint { get; }

    /// <summary>Null if there is to be no HTTP.</summary>
    /// <exception cref="BrokerSettingsException">It is no address, or one that the broker cannot guard.</exception>
    public static IPEndPoint? Parse(string? text, BrokerOptions options)
    {
        if (text is null || text.Trim().Equals("off", StringComparison.OrdinalIgnoreCase))
            return null;

        IPAddress? address = !HostAndPort.TryParseOrLocal(text, DefaultPort, out HostAndPort http) ? null
            : http.Host.Equals("localhost", StringComparison.OrdinalIgnoreCase) ? IPAddress.Loopback
            : IPAddress.TryParse(http.Host, out IPAddress? literal) ? literal
            : null;
        if (address is null)
        {
            throw new BrokerSettingsException(
                $"The setting Http is '{Names.Show(text)}'. It must be an IP address and a port, as in 127.0.0.1:{DefaultPort}, or 'off'.");
        }

        if (options.Keyring is null && !IPAddress.IsLoopback(address))
        {
            throw new BrokerSettingsException(
                $"The setting Http is {http}, where the dashboard needs an admin key, and this broker has no secret. "
                + "Run 'haraka key init FILE' and set SecretFile to it, or keep Http on 127.0.0.1 and reach it through an SSH tunnel.");
        }

        return new IPEndPoint(address, http.Port);
    }

    /// <summary>Ends after <see cref="Dispose"/>, and never fails: the broker matters more than its dashboard.</summary>
    public async Task ServeAsync(StateReader reader, BrokerOptions options)
    {
        if (EndPoint is null)
        {
            _logger.LogNoDashboard(_problem!);
            return;
        }

        _logger.LogDashboard(EndPoint);
        try
        {
            if (await AcceptAsync().ConfigureAwait(false) is { } first)
                await RunServerAsync(first, reader, options).ConfigureAwait(false);
        }
        catch (Exception error)
        {
            _logger.LogDashboardFailed(error);
            Dispose();
        }
    }

    /// <summary>Null once the port is closed.</summary>
    public async Task<Socket?> AcceptAsync()
    {
        while (!_closed.Task.IsCompleted)
        {
            try
            {
                return await _socket!.AcceptAsync().ConfigureAwait(false);
            }
            catch (Exception error) when (error is SocketException or ObjectDisposedException)
            {
                // A caller that has hung up is no matter. Anything else, such as a lack of file handles, takes time to pass.
                if (error is not SocketException { SocketErrorCode: SocketError.ConnectionReset or SocketError.ConnectionAborted })
                    await _closed.Task.WaitAsync(AcceptRetryDelay).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
            }
        }

        return null;
    }

    public void Dispose()
    {
        _closed.TrySetResult();
        _socket?.Dispose();
    }

    private static string Explain(SocketException error) => error.SocketErrorCode switch
    {
        SocketError.AddressAlreadyInUse => "the TCP port is in use. Set Http to another port, or to 'off'.",
        SocketError.AddressNotAvailable => "this machine does not have that address. Correct the setting Http.",
        SocketError.AccessDenied => "this user may not use that port. Set Http to one above 1023, or to 'off'.",
        _ => error.Message + ".",
    };

    [MethodImpl(MethodImplOptions.NoInlining)]
    private Task RunServerAsync(Socket first, StateReader reader, BrokerOptions options)
    {
        var authenticator = new HttpAuthenticator(reader, options.Keyring, IPAddress.IsLoopback(EndPoint!.Address));
        return WebServer.RunAsync(this, first, new Routes(reader, authenticator, _logger), _closed.Task);
    }
}
