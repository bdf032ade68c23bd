using System.Globalization;
using HarakaMQ.Engine.Configuration;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Folders;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Engine.Log.Checkpoints;

/// <summary>The checkpoint files: the newest, and the one before in case that is damaged. None is ever changed in place.</summary>
internal sealed class CheckpointStore(IFileSystem files, EngineOptions options, ILogger logger)
{
    public const string Folder = "checkpoints";

    private const string Extension = ".db";

    private readonly string _directory = Path.Combine(options.Directory, Folder);
    private long _lastNumber;
    private long _storedBytes;

    /// <summary>The path of the checkpoint that was last loaded or saved.</summary>
    public string? LastGood { get; private set; }

    /// <summary>The size of the files, as of the last load or save.</summary>
    public long StoredBytes => Interlocked.Read(ref _storedBytes);

    /// <summary>Whether a checkpoint newer than the one that was loaded could not be read.</summary>
    public bool HasPassedOver { get; private set; }

    /// <summary>The files, newest first.</summary>
    public IEnumerable<string> Paths => Numbers.Select(PathOf);

    private IEnumerable<long> Numbers => files.ListFiles(_directory).Select(NumberOf).Where(number => number > 0).OrderDescending();

    /// <summary>The newest checkpoint that is whole, or null if the log must be read from its start.</summary>
    /// <param name="self">The origin of this broker's own log.</param>
    public Snapshot? LoadNewest(ulong self)
    {
        files.CreateDirectory(_directory);
        new IncomingFolder(files, options.Directory).Install(self, _directory, PathOf(1));

        // A killed broker may have renamed a checkpoint without syncing the name.
        files.SyncDirectory(_directory);
        Measure();
        foreach (long number in Numbers)
        {
            _lastNumber = Math.Max(_lastNumber, number);
            try
            {
                Snapshot snapshot = CheckpointDatabase.Read(Read(PathOf(number)));
                LastGood = PathOf(number);
                return snapshot;
            }
            catch (StorageDamagedException)
            {
                HasPassedOver = true;
                logger.LogCheckpointDamaged(PathOf(number));
            }
        }

        return null;
    }

    public IFile Open(string path) => files.Open(path);

    public int ReadFolderVersion() => FolderFormat.ReadStamp(files, options.Directory);

    /// <summary>May run on another thread. The operator of a new folder has no older release to go back to, and is not told.</summary>
    public void StampFolder(int version, bool isNew)
    {
        FolderFormat.Stamp(files, options.Directory, version);
        if (!isNew)
            logger.LogVersionRaised(version);
    }

    /// <summary>May run on another thread, one call at a time.</summary>
    public void Save(Snapshot snapshot)
    {
        string path = PathOf(++_lastNumber);
        ChecksummedFile.Write(files, path, CheckpointDatabase.Write(snapshot));
        foreach (string name in files.ListFiles(_directory))
        {
            string other = Path.Combine(_directory, name);
            bool isOurs = NumberOf(name) > 0 || name.EndsWith(Extension + ChecksummedFile.TemporarySuffix, StringComparison.Ordinal);
            if (isOurs && other != path && other != LastGood)
                files.Delete(other);
        }

        LastGood = path;
        Measure();
    }

    private void Measure() => Interlocked.Exchange(ref _storedBytes, Paths.Sum(path => files.LengthOf(path) ?? 0));

    private byte[] Read(string path) =>
        ChecksummedFile.Read(files, path) ?? throw new StorageDamagedException(path, 0, "the file is missing");

    private static long NumberOf(string name) =>
        name.Length == 10 + Extension.Length && name.EndsWith(Extension, StringComparison.Ordinal)
        && long.TryParse(name.AsSpan(0, 10), NumberStyles.None, CultureInfo.InvariantCulture, out long number) ? number : 0;

    private string PathOf(long number) => Path.Combine(_directory, number.ToString("D10", CultureInfo.InvariantCulture) + Extension);
}
