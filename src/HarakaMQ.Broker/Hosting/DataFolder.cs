using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Engine.Configuration;
using HarakaMQ.Engine.Log.Checkpoints;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Folders;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Broker.Hosting;

/// <summary>
/// Holds a broker's folder, and knows the two remedies that need no operator: for a full disk, and for a member's damage.
/// </summary>
internal sealed class DataFolder : IDisposable
{
    // The member file is moved last, so that after a crash half way the folder is refused rather than used with logs missing.
    public static readonly string[] Contents =
    [
        FolderLayout.OwnFolder, FolderLayout.IndexFolder, CheckpointStore.Folder, FolderLayout.ForeignFolder, FolderLayout.CutsFolder,
        IncomingFolder.Name, IncomingFolder.DiscardedName, MemberFile.Name,
    ];

    private const string BallastName = "ballast";

    private readonly ILogger _logger;
    private readonly IDisposable _lock;
    private bool _hasMadeBallast;

    /// <exception cref="BrokerException">Another process has it.</exception>
    /// <exception cref="IOException">It is of a newer version.</exception>
    public DataFolder(BrokerOptions options, ILogger logger)
    {
        Files.CreateDirectory(options.Directory);
        _lock = Files.TryLock(options.Directory) ?? throw new BrokerException(
            $"The data folder '{options.Directory}' is locked: another process is using it. "
            + "Stop that one, or set DataDirectory to another folder.");
        try
        {
            FolderFormat.Adopt(Files, options.Directory, Contents);
        }
        catch
        {
            _lock.Dispose();
            throw;
        }

        // A small disk cannot spare the usual reserve, and must hold several segments.
        long diskBytes = new DriveInfo(options.Directory).TotalSize is > 0 and var total ? total : long.MaxValue;
        _logger = logger;
        Options = options with
        {
            ReservedDiskBytes = Math.Min(options.ReservedDiskBytes, diskBytes / 8),
            MaxSegmentBytes = (int)Math.Min(options.MaxSegmentBytes, diskBytes / 32),
        };
    }

    /// <summary>With the sizes that suit this disk.</summary>
    public BrokerOptions Options { get; }

    private static PhysicalFileSystem Files => PhysicalFileSystem.Instance;

    private string BallastPath => Path.Combine(Options.Directory, BallastName);

    public static bool IsFull(Exception error) => PhysicalFileSystem.IsDiskFull(error.GetBaseException());

    /// <summary>Moves a member's data away, so that it joins as a new one. The operator's own files stay.</summary>
    public static void SetAside(string directory, string aside)
    {
        Files.CreateDirectory(aside);
        foreach (string name in Contents.Where(name => Path.Exists(Path.Combine(directory, name))))
        {
            Directory.Move(Path.Combine(directory, name), Path.Combine(aside, name));
            Files.SyncDirectory(directory);
        }
    }

    /// <summary>
    /// Sets space aside while there is plenty. Publishes stop short of a full disk, but another program may fill it, and the acks
    /// that would free it must be written first.
    /// </summary>
    public void KeepBallast()
    {
        try
        {
            // A copy of the folder has the file without its space, so each start makes it anew.
            if ((!_hasMadeBallast || !File.Exists(BallastPath)) && Files.FreeBytes(Options.Directory) > 2 * Options.ReservedDiskBytes)
            {
                long bytes = Math.Min(Options.ReservedDiskBytes, Options.MaxDiskBytes) / 4;
                File.OpenHandle(BallastPath, FileMode.Create, FileAccess.Write, preallocationSize: bytes).Dispose();
                _hasMadeBallast = true;
            }
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException)
        {
            // The broker works without, and its own writes will show what is wrong.
        }
    }

    /// <summary>True if it has changed something, so that a new start is worth trying.</summary>
    public bool TryRemedy(Exception failure)
    {
        if (IsFull(failure) && File.Exists(BallastPath))
        {
            File.Delete(BallastPath);
            return true;
        }

        // Once only: more damage points to a failing disk, and the first copy may still be needed.
        string aside = MemberFile.DamagedPathIn(Options.Directory);
        if (failure.GetBaseException() is not StorageDamagedException damage || Options.Cluster is null || Directory.Exists(aside))
            return false;

        _logger.LogSettingDamageAside(damage.Finding, aside);
        SetAside(Options.Directory, aside);
        return true;
    }

    public void Dispose() => _lock.Dispose();
}
