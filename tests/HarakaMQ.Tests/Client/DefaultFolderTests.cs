using HarakaMQ.Client.Core.GuaranteedDelivery;
using HarakaMQ.Client.Runtime;
using HarakaMQ.Storage.Files;

namespace HarakaMQ.Tests.Client;

public sealed class DefaultFolderTests : IDisposable
{
    private readonly TempFolder _root = new();

    private static PhysicalFileSystem Disk => PhysicalFileSystem.Instance;

    public void Dispose() => _root.Dispose();

    [Fact]
    public void Drained_folders_go_when_they_are_old_or_many_and_no_other_does()
    {
        for (int run = 0; run < 20; run++)
            Leave($"home/id-fresh{run}", daysAgo: run, isSingleRun: true);
        Leave("home/id-regular", daysAgo: 50);
        Leave("home/slot-3", daysAgo: 50, isSingleRun: true);
        Leave("gone/id-old", daysAgo: 70);
        Leave("home/id-refilled", daysAgo: 70, hasBacklog: true);
        Leave("home/id-open", daysAgo: 70);
        using IDisposable open = Disk.TryLock(_root["home/id-open"]);

        new DefaultFolders(Disk, _root.Root).RemoveDrained(own: _root["home/id-own"]);

        Assert.Equal(["home"], Disk.ListDirectories(_root.Root));
        Assert.Equal(
            [.. Enumerable.Range(0, 8).Select(run => $"id-fresh{run}"), "id-open", "id-refilled", "id-regular", "slot-3"],
            Disk.ListDirectories(_root["home"]).Order());
    }

    private void Leave(string folder, int daysAgo, bool isSingleRun = false, bool hasBacklog = false)
    {
        Disk.CreateDirectory(_root[folder]);
        using (var outbox = new Outbox(Disk, _root[folder], "id", () => 1))
        {
            if (hasBacklog)
                outbox.Publishes.Save([0x92, 1, 0xa1, (byte)'t'], "body"u8);
            outbox.PrepareToClose(default);
        }

        File.WriteAllText(DefaultFolders.MarkerIn(_root[folder]), isSingleRun ? "after its first run" : "");
        File.SetLastWriteTimeUtc(DefaultFolders.MarkerIn(_root[folder]), DateTime.UtcNow.AddDays(-daysAgo));
    }
}
