using HarakaMQ.Storage.Files;

namespace HarakaMQ.Tests.Rigs;

/// <summary>The real disk, on which every read and every sync takes <see cref="Delay"/> longer.</summary>
internal sealed class SlowDisk : IFileSystem
{
    private static readonly PhysicalFileSystem Real = PhysicalFileSystem.Instance;

    private int _slowReads;
    private int _slowCheckpoints;
    private Action _beforeNextSync;

    public TimeSpan Delay { get; set; }

    public int SlowReads => _slowReads;

    /// <summary>How many checkpoints were put in place while it was slow.</summary>
    public int SlowCheckpoints => _slowCheckpoints;

    /// <summary>Runs it once, and it may throw as the sync would.</summary>
    public void BeforeNextSync(Action action) => _beforeNextSync = action;

    public void CreateDirectory(string path) => Real.CreateDirectory(path);

    public IReadOnlyList<string> ListFiles(string directory) => Real.ListFiles(directory);

    public IReadOnlyList<string> ListDirectories(string directory) => Real.ListDirectories(directory);

    public void DeleteDirectory(string path) => Real.DeleteDirectory(path);

    public long? LengthOf(string path) => Real.LengthOf(path);

    public IFile Open(string path) => new SlowFile(this, Real.Open(path));

    public IFile OpenMapped(string path, long length) => new SlowFile(this, Real.OpenMapped(path, length));

    public void Delete(string path) => Real.Delete(path);

    public void Rename(string from, string to)
    {
        Real.Rename(from, to);
        if (Delay > TimeSpan.Zero && Path.GetExtension(to) == ".db")
            Interlocked.Increment(ref _slowCheckpoints);
    }

    public void SyncDirectory(string path)
    {
        Thread.Sleep(Delay);
        Real.SyncDirectory(path);
    }

    public IDisposable TryLock(string directory) => Real.TryLock(directory);

    public long FreeBytes(string directory) => Real.FreeBytes(directory);

    private sealed class SlowFile(SlowDisk disk, IFile file) : IFile
    {
        public long Length => file.Length;

        public int Read(long offset, Span<byte> destination)
        {
            Interlocked.Add(ref disk._slowReads, disk.Delay > TimeSpan.Zero ? 1 : 0);
            Thread.Sleep(disk.Delay);
            return file.Read(offset, destination);
        }

        public void Write(long offset, ReadOnlySpan<byte> source) => file.Write(offset, source);

        public void Truncate(long length) => file.Truncate(length);

        public void Sync()
        {
            Interlocked.Exchange(ref disk._beforeNextSync, null)?.Invoke();
            Thread.Sleep(disk.Delay);
            file.Sync();
        }

        public void Dispose() => file.Dispose();
    }
}
