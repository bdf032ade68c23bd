using HarakaMQ.Storage.Files;

namespace HarakaMQ.Storage;

/// <summary>A checksummed file that is only ever replaced whole, so a crash leaves the old content or the new.</summary>
internal static class ChecksummedFile
{
    public const string TemporarySuffix = ".tmp";

    private const int TrailerBytes = 1 + Crc32C.Bytes;

    public static void Write(IFileSystem files, string path, ReadOnlySpan<byte> content)
    {
        byte[] block = [.. content, FormatVersion.Current, 0, 0, 0, 0];
        Crc32C.Seal(block);

        string temporary = path + TemporarySuffix;
        files.Delete(temporary);
        using (IFile file = files.Open(temporary))
        {
            file.Write(0, block);
            file.Sync();
        }

        files.Rename(temporary, path);
        files.SyncDirectory(Path.GetDirectoryName(path)!);
    }

    /// <summary>The content, or null if there is no such file.</summary>
    public static byte[]? Read(IFileSystem files, string path)
    {
        using IFile? file = files.LengthOf(path) is null ? null : files.Open(path);
        return file is null ? null : Read(file, path);
    }

    public static byte[] Read(IFile file, string path)
    {
        byte[] block = new byte[file.Length];
        file.Read(0, block);
        if (!Crc32C.IsSealed(block))
            throw new StorageDamagedException(path, 0, "its checksum does not match");

        FormatVersion.Check(block[^TrailerBytes], path);
        return block[..^TrailerBytes];
    }

    /// <summary>Checks the version byte. Only if that is newer is the whole file read, to rule out damage.</summary>
    /// <exception cref="IOException">The file is intact, and of a newer version.</exception>
    public static void CheckVersion(IFile file, string path)
    {
        Span<byte> trailer = stackalloc byte[TrailerBytes];
        bool hasTrailer = file.Length >= TrailerBytes && file.Read(file.Length - TrailerBytes, trailer) == TrailerBytes;
        if (!hasTrailer || trailer[0] <= FormatVersion.Current || file.Length > Array.MaxLength)
            return;

        byte[] block = new byte[file.Length];
        file.Read(0, block);
        if (Crc32C.IsSealed(block))
            FormatVersion.Check(trailer[0], path);
    }
}
