using System.Net;
using System.Net.Sockets;
using System.Runtime.CompilerServices;
using HarakaMQ.Broker.Hosting.Ports;
using HarakaMQ.Broker.Management;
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

    private readonly ILogger _logger;
    private readonly TcpPort? _port;
    private readonly string? _problem;

    /// <exception cref="BrokerException">The address is required and cannot be had.</exception>
    public HttpPort(IPEndPoint address, bool isRequired, ILogger logger)
    {
        _logger = logger;
        try
        {
            _port = new TcpPort(address);
        }
        catch (SocketException error)
        {
            _problem = $"Cannot serve HTTP on {address}: {TcpPort.Explain(error, "Http")}";
            if (isRequired)
                throw new BrokerException(_problem, error);
        }
    }

    /// <summary>Null if the address could not be had.</summary>
    public IPEndPoint? EndPoint => _port?.EndPoint;

    /// <summary>Null if there is to be no HTTP.</summary>
    /// <exception cref="BrokerSettingsException">It is no address, or one that the broker cannot guard.</exception>
    public static IPEndPoint? Parse(string? text, BrokerOptions options)
    {
        if (ListenAddress.IsOff(text))
            return null;

        if (ListenAddress.TryParse(text, DefaultPort) is not [var http, ..])
        {
            throw new BrokerSettingsException(
                $"The setting Http is '{Names.Show(text)}'. It must be an IP address and a port, as in 127.0.0.1:{DefaultPort}, or 'off'.");
        }

        if (options.Keyring is null && !IPAddress.IsLoopback(http.Address))
        {
            throw new BrokerSettingsException(
                $"The setting Http is {http}, where the dashboard needs an admin key, and this broker has no secret. "
                + "Run 'haraka key init FILE' and set SecretFile to it, or keep Http on 127.0.0.1 and reach it through an SSH tunnel.");
        }

        return http;
    }

    /// <summary>Ends after <see cref="Dispose"/>, and never fails: the broker matters more than its dashboard.</summary>
    public async Task ServeAsync(StateReader reader, BrokerOptions options)
    {
        if (_port is null)
        {
            _logger.LogNoDashboard(_problem!);
            return;
        }

        _logger.LogDashboard(_port.EndPoint);
        try
        {
            if (await _port.AcceptAsync().ConfigureAwait(ConfigureAwaitOptions.ForceYielding) is { } first)
                await RunServerAsync(_port, first, reader, options).ConfigureAwait(false);
        }
        catch (Exception error)
        {
            _logger.LogDashboardFailed(error);
            Dispose();
        }
    }

    public void Dispose() => _port?.Dispose();

    [MethodImpl(MethodImplOptions.NoInlining)]
    private Task RunServerAsync(TcpPort port, Socket first, StateReader reader, BrokerOptions options)
    {
        var authenticator = new HttpAuthenticator(reader, options.Keyring, IPAddress.IsLoopback(port.EndPoint.Address));
        return DashboardServer.RunAsync(port, first, new Routes(reader, authenticator, _logger));
    }
}
