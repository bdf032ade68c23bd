using System.Diagnostics;

namespace HarakaMQ.Tests.Rigs;

/// <summary>A real file system of a given size, mounted in a namespace of its own, so it needs no root and vanishes afterwards.</summary>
internal sealed class SmallDisk : IDisposable
{
    private readonly Process _holder;

    public SmallDisk(string path, int mebibytes)
    {
        Path = Directory.CreateDirectory(path).FullName;
        string mount = $"""mount -t tmpfs -o size={mebibytes}m tmpfs "$0"; echo mounted; exec cat""";
        string[] arguments = ["--user", "--map-root-user", "--mount", "sh", "-ec", mount, Path];
        _holder = Process.Start(new ProcessStartInfo("unshare", arguments) { RedirectStandardInput = true, RedirectStandardOutput = true });
        Assert.Equal("mounted", _holder.StandardOutput.ReadLine());
    }

    public static bool IsAvailable { get; } =
        OperatingSystem.IsLinux() && Run(["sh", "-c", "unshare --user --map-root-user --mount mount -t tmpfs tmpfs /tmp"]);

    /// <summary>Where it is mounted, for a command that runs <see cref="Inside"/>.</summary>
    public string Path { get; }

    /// <summary>What to put before a command to run it where the disk is mounted.</summary>
    public string[] Inside => ["nsenter", $"--target={_holder.Id}", "--user", "--mount", "--preserve-credentials"];

    public long FreeBytes => new DriveInfo(FromOutside).AvailableFreeSpace;

    /// <summary>The way to the disk from this process.</summary>
    public string FromOutside => $"/proc/{_holder.Id}/root{Path}";

    /// <summary>Takes all the free space, as another program might.</summary>
    public void Fill() => Run([.. Inside, "sh", "-c", """cat /dev/zero >>"$0/filler" """, Path]);

    public void Unfill() => File.Delete($"{FromOutside}/filler");

    public void Dispose()
    {
        _holder.Kill();
        _holder.Dispose();
    }

    private static bool Run(string[] command)
    {
        using Process process = Process.Start(new ProcessStartInfo(command[0], command[1..]) { RedirectStandardError = true });
        process.StandardError.ReadToEnd();
        process.WaitForExit();
        return process.ExitCode == 0;
    }
}
