using System.Globalization;
using System.Text;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Log;
using HarakaMQ.Storage.Repair;

namespace HarakaMQ.Storage.Folders;

/// <summary>
/// Refuses a data folder that a newer version has written to, before anything in it is changed. Recovery alone would find that out too
/// late: it truncates one log before it reads the next, and would report a file of an unknown format as damage.
/// </summary>
internal static class FolderFormat
{
    /// <summary>The file that states the folder's format version, in a line of text that every release can read.</summary>
    public const string StampName = "format";

    /// <summary>A backup has this file until it is whole.</summary>
    public const string UnfinishedName = "unfinished-backup";

    private const string StampPrefix = "HarakaMQ data format ";

    /// <param name="files">The disk.</param>
    /// <param name="directory">The folder, which the caller has locked if it names any contents.</param>
    /// <param name="contents">The files and folders in it that are HarakaMQ's.</param>
    /// <exception cref="IOException">The folder, or one of those files, is of a newer version, or is half a backup.</exception>
    public static void Check(IFileSystem files, string directory, params IEnumerable<string> contents)
    {
        if (files.LengthOf(Path.Combine(directory, UnfinishedName)) is not null)
            throw new IOException($"'{directory}' is a backup that was never finished. Use another, or run 'haraka backup' on it again.");
        FormatVersion.Check(ReadStamp(files, directory), Path.Combine(directory, StampName), FormatVersion.NewestFolder);
        foreach (string name in contents.Append(RepairJournal.Name))
            CheckTree(files, Path.Combine(directory, name));
    }

    /// <summary>Checks a folder that is about to be used, and stamps it if it is new.</summary>
    public static void Adopt(IFileSystem files, string directory, IEnumerable<string> contents)
    {
        Check(files, directory, contents);
        string path = Path.Combine(directory, StampName);
        if (files.LengthOf(path) > 0)
            return;

        // No stamp means version 1, so this one needs no sync, and must not keep a full disk from being drained.
        try
        {
            using IFile file = files.Open(path);
            file.Write(0, StampOf(1));
        }
        catch (IOException error) when (PhysicalFileSystem.IsDiskFull(error))
        {
        }
    }

    /// <summary>The version that a folder is stamped with. Without a stamp that can be read, it is 1.</summary>
    public static int ReadStamp(IFileSystem files, string directory)
    {
        string path = Path.Combine(directory, StampName);
        if (files.LengthOf(path) is null)
            return 1;

        Span<byte> start = stackalloc byte[64];
        using IFile file = files.Open(path);
        string line = Encoding.ASCII.GetString(start[..file.Read(0, start)]).Split('\n')[0];
        return line.StartsWith(StampPrefix, StringComparison.Ordinal)
            && int.TryParse(line.AsSpan(StampPrefix.Length), CultureInfo.InvariantCulture, out int version) ? version : 1;
    }

    /// <summary>Durably shuts older releases out of a folder. It writes in place, so that it works on a full disk.</summary>
    public static void Stamp(IFileSystem files, string directory, int version)
    {
        using (IFile file = files.Open(Path.Combine(directory, StampName)))
        {
            file.Write(0, StampOf(version));
            file.Sync();
        }

        files.SyncDirectory(directory);
    }

    private static byte[] StampOf(int version) => Encoding.ASCII.GetBytes($"{StampPrefix}{version}\n");

    private static void CheckTree(IFileSystem files, string path)
    {
        foreach (string name in files.ListFiles(path).Concat(files.ListDirectories(path)))
            CheckTree(files, Path.Combine(path, name));
        if (files.LengthOf(path) is null or 0)
            return;

        // A version counts only under a valid checksum. A damaged file is left for recovery to report.
        using IFile file = files.Open(path);
        if (!LogFormat.CheckVersion(file, path) && !WatermarkFile.CheckVersion(file, path))
            ChecksummedFile.CheckVersion(file, path);
    }
}
