using System.Collections.Concurrent;

namespace HarakaMQ.Storage.Files;

/// <summary>Files that last as long as this object, for an outbox or a test's broker that the user chose not to keep.</summary>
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

    public IFile Open(string path) => _files.GetOrAdd(path, _ => new MemoryFile());

    public IFile OpenMapped(string path, long length)
    {
        var file = (MemoryFile)Open(path);
        file.IsMapped = true;
        file.Write(length, []);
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

    public long FreeBytes(string directory) => long.MaxValue / 4;

    // A disk job reads a file while its owner appends to it.
    private sealed class MemoryFile : IFile
    {
        private readonly Lock _gate = new();
        private byte[] _bytes = [];
        private int _length;

        public long Length => Volatile.Read(ref _length);

        public bool IsMapped { get; set; }

        public int Read(long offset, Span<byte> destination)
        {
            lock (_gate)
            {
                Span<byte> rest = _bytes.AsSpan((int)Math.Min(offset, _length).._length);
                int count = Math.Min(rest.Length, destination.Length);
                rest[..count].CopyTo(destination);
                return count;
            }
        }

        public void Write(long offset, ReadOnlySpan<byte> source)
        {
            lock (_gate)
            {
                _length = Math.Max(_length, (int)offset + source.Length);
                if (_length > _bytes.Length)
                    Array.Resize(ref _bytes, Math.Max(_length, 2 * _bytes.Length));
                source.CopyTo(_bytes.AsSpan((int)offset));
            }
        }

        public void Truncate(long length)
        {
            lock (_gate)
            {
                _bytes.AsSpan((int)length.._length).Clear();
                _length = IsMapped ? _length : (int)length;
            }
        }

        public void Sync()
        {
        }

        public void Dispose()
        {
        }
    }
}
