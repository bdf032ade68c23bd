using System.Net;
using System.Net.Sockets;

namespace HarakaMQ.Broker.Hosting.Ports;

/// <summary>A TCP socket that listens.</summary>
internal sealed class TcpPort : IDisposable
{
    // For a fleet that comes back all at once. The system may allow fewer.
    private const int Backlog = 4096;

    // Loopback's own segments can outgrow the window of a client with a small buffer, such as MQTTnet. Linux then sends five a second.
    private const int SegmentBytes = 4096;
    private const int TcpMaxSegment = 2;
    private static readonly TimeSpan AcceptRetryDelay = TimeSpan.FromSeconds(1);

    private readonly TaskCompletionSource _closed = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private readonly Socket _socket;

    /// <exception cref="SocketException">The address cannot be had. See <see cref="Explain"/>.</exception>
    public TcpPort(IPEndPoint address)
    {
        _socket = new Socket(address.AddressFamily, SocketType.Stream, ProtocolType.Tcp);
        try
        {
            if (address.Address.Equals(IPAddress.IPv6Any))
                _socket.DualMode = true;
            if (OperatingSystem.IsLinux())
                _socket.SetRawSocketOption((int)SocketOptionLevel.Tcp, TcpMaxSegment, BitConverter.GetBytes(SegmentBytes));
            _socket.Bind(address);
            _socket.Listen(Backlog);
            EndPoint = (IPEndPoint)_socket.LocalEndPoint!;
        }
        catch
        {
            _socket.Dispose();
            throw;
        }
    }

    public IPEndPoint EndPoint { get; }

    public Task Closed => _closed.Task;

    public static string Explain(SocketException error, string setting) => error.SocketErrorCode switch
    {
        SocketError.AddressAlreadyInUse => $"the TCP port is in use. Set {setting} to another port, or to 'off'.",
        SocketError.AddressNotAvailable => $"this machine does not have that address. Correct the setting {setting}.",
        SocketError.AccessDenied => $"this user may not use that port. Set {setting} to one above 1023, or to 'off'.",
        _ => error.Message + ".",
    };

    /// <summary>Null once the port is closed.</summary>
    public async Task<Socket?> AcceptAsync()
    {
        while (!Closed.IsCompleted)
        {
            try
            {
                return await _socket.AcceptAsync().ConfigureAwait(false);
            }
            catch (Exception error) when (error is SocketException or ObjectDisposedException)
            {
                // A caller that has hung up is no matter. Anything else, such as a lack of file handles, takes time to pass.
                if (error is not SocketException { SocketErrorCode: SocketError.ConnectionReset or SocketError.ConnectionAborted })
                    await Closed.WaitAsync(AcceptRetryDelay).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
            }
        }

        return null;
    }

    public void Dispose()
    {
        _closed.TrySetResult();
        _socket.Dispose();
    }
}
