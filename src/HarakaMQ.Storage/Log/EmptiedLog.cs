using HarakaMQ.Storage.Files;

namespace HarakaMQ.Storage.Log;

/// <summary>
/// Tells a log whose files were all emptied or zeroed from one whose creation was interrupted, which recovery alone cannot. The sync mark
/// is durable at its full length before the first segment is made, and has a value before the first record is appended.
/// </summary>
internal static class EmptiedLog
{
    /// <summary>The first segment's file if the log was emptied, or else null. Changes nothing.</summary>
    public static string? Find(IFileSystem files, string directory)
    {
        string mark = Path.Combine(directory, SegmentLog.SyncMarkName);
        if (files.LengthOf(mark) is not { } markBytes || IsIntact(files, mark, WatermarkFile.CheckVersion))
            return null;

        string[] segments =
        [
            .. files.ListFiles(directory).Where(name => LogFormat.TryParseFileName(name, out _)).Order(StringComparer.Ordinal)
                .Select(name => Path.Combine(directory, name)),
        ];
        bool wasInUse = markBytes == 0 || segments.Any(path => files.LengthOf(path) > LogFormat.SegmentHeaderBytes);
        return wasInUse && !segments.Any(path => IsIntact(files, path, LogFormat.CheckVersion)) ? segments.FirstOrDefault() : null;
    }

    private static bool IsIntact(IFileSystem files, string path, Func<IFile, string, bool> check)
    {
        using IFile file = files.Open(path);
        return check(file, path);
    }
}
