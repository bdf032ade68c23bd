using System.Text;
using HarakaMQ.Storage.Files;

namespace HarakaMQ.Storage.Repair;

/// <summary>
/// Makes a repair all or nothing. It copies the files that will change, and writes a journal of the files that exist. Until the
/// journal is deleted, the folder can be rolled back, and no broker or client opens it.
/// </summary>
internal static class RepairJournal
{
    public const string Name = "repairing";

    private const int CopyBytes = 64 * 1024;

    public static bool IsUnfinished(IFileSystem files, string directory) => files.LengthOf(Path.Combine(directory, Name)) is not null;

    /// <exception cref="IOException">A repair was interrupted.</exception>
    public static void CheckFinished(IFileSystem files, string directory)
    {
        if (IsUnfinished(files, directory))
            throw new IOException($"A repair of '{directory}' was interrupted. Run 'haraka repair' on it again.");
    }

    /// <param name="findings">The folder, and the files to keep.</param>
    /// <param name="folders">The folders in it that the change may add files to.</param>
    /// <param name="change">Changes or deletes no file but those that are kept.</param>
    public static void Run(Findings findings, string[] folders, Action change)
    {
        IFileSystem files = findings.Files;
        string directory = findings.Directory;
        string[] kept =
            [.. findings.Kept.Where(path => files.LengthOf(path) is not null).Select(it => Path.GetRelativePath(directory, it))];
        foreach (string file in kept)
            Copy(files, Path.Combine(directory, file), Path.Combine(findings.Originals, file));

        IEnumerable<string> lines = kept.Select(file => $"kept {file}").Concat(folders.Select(folder => $"folder {folder}"))
            .Concat(folders.SelectMany(folder => Listing(files, directory, folder)).Select(file => $"had {file}"))
            .Prepend(Path.GetRelativePath(directory, findings.Originals));
        ChecksummedFile.Write(files, Path.Combine(directory, Name), Encoding.UTF8.GetBytes(string.Join('\n', lines)));
        try
        {
            change();
        }
        catch (IOException)
        {
            Undo(files, directory);
            throw;
        }

        Finish(files, directory);
    }

    /// <summary>Puts the folder back as it was before a repair that did not finish, if there is one.</summary>
    public static void Undo(IFileSystem files, string directory)
    {
        if (ChecksummedFile.Read(files, Path.Combine(directory, Name)) is not { } bytes)
            return;

        string[] lines = Encoding.UTF8.GetString(bytes).Split('\n');
        ILookup<string, string> entries = lines[1..].Select(line => line.Split(' ', 2)).ToLookup(line => line[0], line => line[^1]);
        if (!entries.SelectMany(paths => paths).Append(lines[0]).All(StaysInside))
            throw new IOException($"'{Path.Combine(directory, Name)}' names files outside its folder. Restore the folder from a backup.");

        foreach (string folder in entries["folder"])
        {
            files.CreateDirectory(Path.Combine(directory, folder));
            foreach (string added in Listing(files, directory, folder).Except(entries["had"]).ToList())
                files.Delete(Path.Combine(directory, added));
            files.SyncDirectory(Path.Combine(directory, folder));
        }

        foreach (string file in entries["kept"])
            Copy(files, Path.Combine(directory, lines[0], file), Path.Combine(directory, file));
        Finish(files, directory);
    }

    private static bool StaysInside(string path) =>
        path.Length > 0 && !path.Contains('\0') && !Path.IsPathRooted(path) && !path.Split('/', '\\').Any(part => part is "." or "..");

    private static IEnumerable<string> Listing(IFileSystem files, string directory, string folder) =>
        files.ListFiles(Path.Combine(directory, folder)).Select(name => Path.Combine(folder, name));

    private static void Finish(IFileSystem files, string directory)
    {
        files.Delete(Path.Combine(directory, Name));
        files.SyncDirectory(directory);
    }

    private static void Copy(IFileSystem files, string from, string to)
    {
        files.CreateDirectory(Path.GetDirectoryName(to)!);
        using IFile source = files.Open(from), target = files.Open(to);
        byte[] block = new byte[CopyBytes];
        for (long offset = 0; source.Read(offset, block) is > 0 and int read; offset += read)
            target.Write(offset, block.AsSpan(0, read));
        target.Truncate(source.Length);
        target.Sync();
        files.SyncDirectory(Path.GetDirectoryName(to)!);
    }
}
