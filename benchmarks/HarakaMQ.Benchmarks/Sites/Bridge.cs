using HarakaMQ.Benchmarks.Brokers;
using HarakaMQ.Peers;

namespace HarakaMQ.Benchmarks.Sites;

/// <summary>A site's broker that passes its readings on to a hub's, each a process that can be killed and started again.</summary>
internal abstract class Bridge : IDisposable
{
    private readonly ChildProcess?[] _processes = new ChildProcess?[2];

    public double SitePeakMiB { get; private set; }

    /// <summary>Where the site finds the hub.</summary>
    public string HubHost { get; init; } = "";

    protected static string Folder => Path.GetTempPath();

    /// <summary>Kills that end first, if it is running.</summary>
    public virtual async Task StartAsync(bool isSite)
    {
        Kill(isSite);
        (ChildProcess process, string readyWords) = Launch(isSite);
        _processes[isSite ? 1 : 0] = process;
        await process.WaitForLineAsync(readyWords);
    }

    /// <summary>Has a lasting subscriber at the hub get every reading, also after the hub has started again.</summary>
    public abstract Task SubscribeAsync(Receiver receive);

    /// <summary>Completes when the site has confirmed them all.</summary>
    public abstract Task PublishAsync(IEnumerable<(string Device, byte[] Body)> readings);

    public void Kill(bool isSite)
    {
        if (Interlocked.Exchange(ref _processes[isSite ? 1 : 0], null) is not { } process)
            return;

        SitePeakMiB = isSite ? Math.Max(SitePeakMiB, process.PeakMiB) : SitePeakMiB;
        process.Dispose();
    }

    public void Dispose()
    {
        Kill(isSite: true);
        Kill(isSite: false);
    }

    protected static string WriteSettings(bool isSite, string text)
    {
        string file = Path.Combine(Folder, isSite ? "site.conf" : "hub.conf");
        File.WriteAllText(file, text);
        return file;
    }

    protected static string DataOf(bool isSite) => Directory.CreateDirectory(Path.Combine(Folder, isSite ? "site" : "hub")).FullName;

    protected abstract (ChildProcess Process, string ReadyWords) Launch(bool isSite);
}
