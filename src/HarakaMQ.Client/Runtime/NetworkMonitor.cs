using System.Net.NetworkInformation;

namespace HarakaMQ.Client.Runtime;

/// <summary>
/// Reports changes to this machine's addresses. It starts only when asked, since a device that sends and exits has no use for it.
/// </summary>
internal sealed class NetworkMonitor(Action changed) : IDisposable
{
    private Task? _started;

    public void Start()
    {
        if (_started is not null)
            return;

        // The event would keep the async-local values of whichever call came first.
        using (ExecutionContext.SuppressFlow())
            _started = Task.Run(() => Try(() => NetworkChange.NetworkAddressChanged += Handle));
    }

    public void Dispose() =>
        _ = _started?.ContinueWith(_ => Try(() => NetworkChange.NetworkAddressChanged -= Handle), TaskScheduler.Default);

    private static void Try(Action change)
    {
        try
        {
            change();
        }
        catch (Exception error) when (error is NetworkInformationException or PlatformNotSupportedException)
        {
            // A sandbox may forbid it. Probes and keep-alives then find the new network, only later.
        }
    }

    private void Handle(object? sender, EventArgs none) => changed();
}
