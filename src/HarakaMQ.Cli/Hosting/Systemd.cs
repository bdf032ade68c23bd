using System.Net.Sockets;
using HarakaMQ.Cli.Errors;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Hosting.Systemd;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Cli.Hosting;

/// <summary>Sets the host up for a unit with <c>Type=notify</c>.</summary>
internal static class Systemd
{
    /// <summary>Whether systemd waits for notifications from this process.</summary>
    public static bool IsListening => SocketName is ['/' or '@', _, ..];

    private static string? SocketName => Environment.GetEnvironmentVariable("NOTIFY_SOCKET");

    /// <summary>The host then sends READY once the broker has started, and STOPPING before it stops.</summary>
    public static void AddTo(HostApplicationBuilder builder)
    {
        // AddSystemd() registers the same, but only if it finds systemd as the parent in /proc. Our unit's ProtectProc hides the parent,
        // so READY would never be sent.
        builder.Services.AddSingleton<ISystemdNotifier, SystemdNotifier>();
        builder.Services.AddSingleton<IHostLifetime, SystemdLifetime>();
        builder.Logging.AddSystemdConsole();
    }

    /// <summary>Sets the line that <c>systemctl status</c> shows.</summary>
    public static void ShowStatus(IServiceProvider services, string status)
    {
        try
        {
            services.GetRequiredService<ISystemdNotifier>().Notify(new ServiceState($"STATUS={status.ReplaceLineEndings(" ")}"));
        }
        catch (Exception error) when (error is SocketException or ArgumentException)
        {
            // The variable may have been meant for a parent process, and the broker works regardless.
            Exit.Warn($"Could not notify systemd at '{SocketName}'. Unset NOTIFY_SOCKET if this is no service. {error.Message}");
        }
    }
}
