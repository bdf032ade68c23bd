using System.Globalization;
using HarakaMQ.Broker.State;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Broker.Checkpoints;

/// <summary>
/// Where another member's checkpoint and its segments gather. The checkpoint is written last and makes the copy count. The next
/// start moves everything into place, in steps that can be repeated after a crash.
/// </summary>
internal sealed class IncomingFolder(IFileSystem files, string dataDirectory)
{
    public const string Name = "incoming";

    /// <summary>Stands for the index among the origins. No member has this id.</summary>
    public const ulong Index = 0;

    private readonly string _directory = Path.Combine(dataDirectory, Name);

    private string CheckpointPath => Path.Combine(_directory, "checkpoint");

    public void Clear()
    {
        foreach (string name in files.ListFiles(_directory))
            files.Delete(Path.Combine(_directory, name));
    }

    public IFile OpenSegment(ulong origin, int segment)
    {
        files.CreateDirectory(_directory);
        return files.Open(PathOf(origin, segment));
    }

    /// <summary>May run on another thread.</summary>
    public void Seal(byte[] checkpoint)
    {
        foreach (string name in files.ListFiles(_directory))
        {
            using IFile file = files.Open(Path.Combine(_directory, name));
            file.Sync();
        }

        files.SyncDirectory(_directory);
        ChecksummedFile.Write(files, CheckpointPath, checkpoint);
    }

    /// <summary>Replaces the checkpoints with the sealed copy, if there is one.</summary>
    public void Install(string checkpointDirectory, string checkpointPath)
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
            MoveIn(origin, log, LogSet.ForeignPath(dataDirectory, origin), keep: log.Includes);

        // Pages are each broker's own, so none of the old ones is of use, nor how far they were synced.
        files.Delete(Path.Combine(LogSet.IndexPath(dataDirectory), SegmentLog.SyncMarkName));
        MoveIn(Index, needs.Index, LogSet.IndexPath(dataDirectory), keep: needs.Index.Segments.Contains);

        files.Rename(CheckpointPath, checkpointPath);
        files.SyncDirectory(checkpointDirectory);
        files.SyncDirectory(_directory);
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
