using System.Diagnostics;

namespace HarakaMQ.Tests.Cli;

/// <summary>Real processes on a real file system of 24 MiB, mounted in a namespace of the test's own.</summary>
public sealed class FullDiskTests : IDisposable
{
    private readonly ProcessRig _rig = new();
    private readonly Process _holder;

    public FullDiskTests()
    {
        Assert.SkipUnless(Namespaces.AreAvailable, "It needs Linux with user namespaces.");
        Directory.CreateDirectory(Small);
        string[] mount =
            ["--user", "--map-root-user", "--mount", "sh", "-ec", $"mount -t tmpfs -o size=24m tmpfs '{Small}'; echo mounted; exec cat"];
        _holder = Process.Start(new ProcessStartInfo("unshare", mount) { RedirectStandardInput = true, RedirectStandardOutput = true });
        Assert.Equal("mounted", _holder.StandardOutput.ReadLine());
    }

    private string Small => _rig.Folder["small"];

    private string[] Inside => ["nsenter", $"--target={_holder.Id}", "--user", "--mount", "--preserve-credentials"];

    [Fact]
    public async Task A_broker_that_fills_its_disk_and_is_restarted_confirms_nothing_falsely_is_drained_and_goes_on()
    {
        Haraka broker = await StartBrokerAsync();
        await _rig.RunAsync("sub", "t", "--id", "reader", "--count", "0");
        string[] lines = Lines(4000);
        Haraka publisher = await PublishAsync(lines);

        await publisher.UntilAsync(it => it.Errors.Contains("nearly full"), "it was told why it waits");
        await broker.KillAsync();
        await StartBrokerAsync();

        Assert.Equal(lines, await _rig.RunAsync("sub", "t", "--id", "reader", "--count", $"{lines.Length}", "--timeout", "110"));
        Assert.Equal(0, await publisher.ExitAsync());
    }

    [Theory]
    [InlineData(false)]
    [InlineData(true)]
    public async Task A_broker_whose_disk_another_program_fills_to_the_last_byte_is_drained_and_goes_on(bool isRestarted)
    {
        Haraka broker = await StartBrokerAsync();
        await _rig.RunAsync("sub", "t", "--id", "reader", "--count", "0");
        string[] lines = Lines(1200);
        Assert.Equal(0, await (await PublishAsync(lines[..1000])).ExitAsync());

        await FillAsync();
        if (isRestarted)
        {
            await broker.KillAsync();
            broker = await StartBrokerAsync();
        }

        Haraka publisher = await PublishAsync(lines[1000..]);

        Assert.Equal(lines, await _rig.RunAsync("sub", "t", "--id", "reader", "--count", $"{lines.Length}", "--timeout", "110"));
        Assert.Equal(0, await publisher.ExitAsync());
        Assert.Equal(0, await broker.TerminateAsync());
    }

    [Fact]
    public async Task A_publisher_whose_disk_fills_waits_until_confirms_have_freed_it()
    {
        Haraka first = await _rig.StartBrokerAsync();
        await _rig.RunAsync("sub", "t", "--id", "reader", "--count", "0");
        await first.TerminateAsync();
        string[] outbox = ["--broker", _rig.Address, "--data", Path.Combine(Small, "outbox"), "--timeout", "110"];
        File.WriteAllLines(_rig.Folder["lines"], Lines(4000));
        string[] fromFile = [.. Inside, "sh", "-c", $"exec \"$0\" \"$@\" <'{_rig.Folder["lines"]}'"];
        Haraka publisher = _rig.Own(new Haraka(_rig.Folder, ["pub", "t", "--lines", .. outbox], launcher: fromFile));

        string inside = $"/proc/{_holder.Id}/root{Small}";
        await Eventually.Until(() => new DriveInfo(inside).AvailableFreeSpace < 64 * 1024, "the disk was full");

        await _rig.StartBrokerAsync();

        Assert.True(await publisher.ExitAsync() == 0, publisher.Errors);
        Assert.Equal(Lines(4000), await _rig.RunAsync("sub", "t", "--id", "reader", "--count", "4000", "--timeout", "110"));
    }

    public void Dispose()
    {
        _holder.Kill();
        _holder.Dispose();
        _rig.Dispose();
    }

    private static string[] Lines(int count) => [.. ProcessRig.Numbers(0, count).Select(line => line.PadRight(10_000, '.'))];

    private async Task<Haraka> PublishAsync(string[] lines)
    {
        Haraka publisher = _rig.Start("pub", "t", "--lines", "--broker", _rig.Address, "--id", "writer", "--timeout", "110");
        await publisher.Input.WriteLineAsync(string.Join('\n', lines));
        publisher.Input.Close();
        return publisher;
    }

    private async Task<Haraka> StartBrokerAsync()
    {
        Haraka broker = _rig.Own(
            new Haraka(_rig.Folder, ["broker", "--listen", _rig.Address, "--data", Path.Combine(Small, "data")], launcher: Inside));
        await broker.UntilAsync(it => it.Output.Any(line => line.Contains("ready")), "the broker was ready");
        return broker;
    }

    private async Task FillAsync()
    {
        using Process filler = Process.Start(Inside[0], [.. Inside[1..], "sh", "-c", $"cat /dev/zero >'{Small}/filler' 2>/dev/null"]);
        await filler.WaitForExitAsync().InTime();
    }
}
