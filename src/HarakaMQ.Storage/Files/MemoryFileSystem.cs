using System.Collections.Concurrent;

namespace HarakaMQ.Storage.Files;

/// <summary>Files that last as long as this object, for an outbox that the user chose not to keep.</summary>
internal sealed class MemoryFileSystem : IFileSystem
{
    // Disk jobs create and delete files at the same time.
    private readonly ConcurrentDictionary<string, MemoryFile> _files = [];

    public void CreateDirectory(string path)
    {
    }

    public IReadOnlyList<string> ListFiles(string directory) =>
        [.. _files.Keys.Where(path => Path.GetDirectoryName(path) == directory).Select(path => Path.GetFileName(path))];

    public IReadOnlyList<string> ListDirectories(string directory) => [.. _files.Keys.Select(Path.GetDirectoryName).Distinct()
        .Where(folder => Path.GetDirectoryName(folder) == directory).Select(folder => Path.GetFileName(folder)!)];

    public void DeleteDirectory(string path) => ListFiles(path).ToList().ForEach(name => Delete(Path.Combine(path, name)));

    public long? LengthOf(string path) => _files.GetValueOrDefault(path)?.Length;

    public IFile Open(string path) => OpenMapped(path, 0);

    public IFile OpenMapped(string path, long length)
    {
        if (!_files.TryGetValue(path, out MemoryFile? file))
            _files[path] = file = new MemoryFile();
        file.Extend(length);
        return file;
    }

    public void Delete(string path) => _files.TryRemove(path, out _);

    public void Rename(string from, string to)
    {
        _files[to] = _files[from];
        Delete(from);
    }

    public void SyncDirectory(string path)
    {
    }

    public IDisposable TryLock(string directory) => new MemoryFile();

    public long FreeBytes(string directory) => long.MaxValue;

    private sealed class MemoryFile : IFile
    {
        private byte[] _bytes = [];

        public long Length => _bytes.Length;

        public void Extend(long length)
        {
            if (length > _bytes.Length)
                Array.Resize(ref _bytes, (int)length);
        }

        public int Read(long offset, Span<byte> destination)
        {
            Span<byte> rest = _bytes.AsSpan((int)Math.Min(offset, Length));
            int count = Math.Min(rest.Length, destination.Length);
            rest[..count].CopyTo(destination);
            return count;
        }

        public void Write(long offset, ReadOnlySpan<byte> source)
        {
            Extend(offset + source.Length);
            source.CopyTo(_bytes.AsSpan((int)offset));
        }

        public void Truncate(long length) => _bytes.AsSpan((int)length).Clear();

        public void Sync()
        {
        }

        public void Dispose()
        {
        }
    }
}
