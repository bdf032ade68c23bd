using System.Net.Sockets;
using System.Text;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Cli.Services;

/// <summary>The manager of a unit with <c>Type=notify</c>. Its protocol is a datagram of lines, so it needs no library.</summary>
internal sealed class Systemd(string socketName) : IServiceManager
{
    /// <summary>Null unless systemd waits for word from this process.</summary>
    public static Systemd? Find() => Environment.GetEnvironmentVariable("NOTIFY_SOCKET") is ['/' or '@', _, ..] name ? new(name) : null;

    // The journal takes each line's priority from its prefix.
    public void AddLog(ILoggingBuilder logging) =>
        logging.AddSystemdConsole().AddConsole(console => console.LogToStandardErrorThreshold = LogLevel.Trace);

    public void ReportReady(string status) => Send($"READY=1\nSTATUS={status.ReplaceLineEndings(" ")}");

    public void ReportStopping() => Send("STOPPING=1");

    private void Send(string state)
    {
        try
        {
            using var socket = new Socket(AddressFamily.Unix, SocketType.Dgram, ProtocolType.Unspecified) { SendTimeout = 5000 };
            socket.SendTo(
                Encoding.UTF8.GetBytes(state), new UnixDomainSocketEndPoint(socketName is ['@', .. var name] ? $"\0{name}" : socketName));
        }
        catch (Exception error) when (error is SocketException or ArgumentException)
        {
            // The variable may have been meant for a parent process, and the broker works regardless.
            Exit.Warn($"Could not notify systemd at '{socketName}'. Unset NOTIFY_SOCKET if this is no service. {error.Message}");
        }
    }
}
