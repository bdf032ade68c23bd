using System.Globalization;
using HarakaMQ.Engine.Configuration;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Folders;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Engine.Log.Checkpoints;

/// <summary>
/// The staging folder for another member's checkpoint and its segments. The checkpoint file is written last, and marks the copy as
/// complete. The next start moves everything into place, in steps that can be repeated after a crash.
/// </summary>
internal sealed class IncomingFolder(IFileSystem files, string dataDirectory)
{
    public const string Name = "incoming";

    /// <summary>Stands for the index among the origins. No member has this id.</summary>
    public const ulong Index = 0;

    private readonly string _directory = Path.Combine(dataDirectory, Name);

    private string CheckpointPath => Path.Combine(_directory, "checkpoint");

    /// <summary>Makes the folder, empty. May run on another thread.</summary>
    public void Prepare()
    {
        files.CreateDirectory(_directory);
        Clear();
    }

    public IFile OpenSegment(ulong origin, int segment) => files.Open(PathOf(origin, segment));

    /// <summary>May run on another thread.</summary>
    public void Seal(byte[] checkpoint)
    {
        foreach (string name in files.ListFiles(_directory))
        {
            using IFile file = files.Open(Path.Combine(_directory, name));
            file.Sync();
        }

        files.SyncDirectory(_directory);
        int version = CheckpointDatabase.Read(checkpoint).Version.Number;
        if (version > FolderFormat.ReadStamp(files, dataDirectory))
            FolderFormat.Stamp(files, dataDirectory, version);
        ChecksummedFile.Write(files, CheckpointPath, checkpoint);
    }

    /// <summary>Replaces the checkpoints with the sealed copy, if there is one.</summary>
    public void Install(ulong self, string checkpointDirectory, string checkpointPath)
    {
        if (ChecksummedFile.Read(files, CheckpointPath) is not { } bytes)
        {
            Clear();
            return;
        }

        files.SyncDirectory(_directory);
        foreach (string name in files.ListFiles(checkpointDirectory))
            files.Delete(Path.Combine(checkpointDirectory, name));
        files.SyncDirectory(checkpointDirectory);

        CheckpointNeeds needs = CheckpointDatabase.Read(bytes).Needs;
        foreach ((ulong origin, LogNeeds log) in needs.Logs.Where(log => !needs.IsRetired(log.Key)))
        {
            // Other members may still need any part of this broker's own log.
            if (origin == self)
                MoveIn(origin, log, FolderLayout.OwnPath(dataDirectory), keep: _ => true);
            else
                MoveIn(origin, log, FolderLayout.ForeignPath(dataDirectory, origin), keep: log.Includes);
        }

        // Index positions differ between members, so the old index and its sync mark are useless with the new checkpoint.
        files.Delete(Path.Combine(FolderLayout.IndexPath(dataDirectory), SegmentLog.SyncMarkName));
        MoveIn(Index, needs.Index, FolderLayout.IndexPath(dataDirectory), keep: needs.Index.Segments.Contains);

        files.Rename(CheckpointPath, checkpointPath);
        files.SyncDirectory(checkpointDirectory);
        files.SyncDirectory(_directory);
    }

    private void Clear()
    {
        foreach (string name in files.ListFiles(_directory))
            files.Delete(Path.Combine(_directory, name));
    }

    private void MoveIn(ulong origin, LogNeeds needs, string target, Func<int, bool> keep)
    {
        foreach (int segment in needs.Segments.Where(segment => files.LengthOf(PathOf(origin, segment)) is not null))
        {
            files.CreateDirectory(target);
            files.Rename(PathOf(origin, segment), Path.Combine(target, LogFormat.FileName(segment)));
        }

        // What was the last segment may be only a part of one, and must not be passed on as whole.
        string[] names = [.. files.ListFiles(target)];
        foreach (string name in names.Where(name => LogFormat.TryParseFileName(name, out int segment) && !keep(segment)))
            files.Delete(Path.Combine(target, name));
        if (names.Length > 0)
            files.SyncDirectory(target);
    }

    private string PathOf(ulong origin, int segment) =>
        Path.Combine(_directory, string.Create(CultureInfo.InvariantCulture, $"{origin:x16}-{LogFormat.FileName(segment)}"));
}
