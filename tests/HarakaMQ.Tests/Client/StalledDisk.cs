using System.Collections.Concurrent;
using HarakaMQ.Client;
using HarakaMQ.Client.Api;
using HarakaMQ.Storage.Files;

namespace HarakaMQ.Tests.Client;

public enum DiskCall
{
    Sync,
    Create,
    Read,
    Delete,
    Other,
}

/// <summary>
/// The real disk, with one kind of call blocked until <see cref="Release"/>. It also records every call that is made under the
/// connection's lock, other than copies to and from mapped memory.
/// </summary>
internal sealed class StalledDisk(DiskCall stalled) : IFileSystem
{
    private readonly TaskCompletionSource _blocked = new(TaskCreationOptions.RunContinuationsAsynchronously);
    private readonly TaskCompletionSource _released = new();
    private volatile Lock _gate;
    private volatile bool _isFull;
    private int _openingThread;

    /// <summary>Ends when a call is blocked.</summary>
    public Task Blocked => _blocked.Task;

    public ConcurrentQueue<string> CallsUnderLock { get; } = new();

    /// <summary>While set, no file can be created.</summary>
    public bool IsFull
    {
        get => _isFull;
        set => _isFull = value;
    }

    private static PhysicalFileSystem Real => PhysicalFileSystem.Instance;

    /// <summary>Opens a connection on this disk. The opening itself is not held up.</summary>
    public Connection Connect(ConnectionFactory factory)
    {
        _openingThread = Environment.CurrentManagedThreadId;
        Connection connection = Connection.Open(factory.ToSettings([factory.HostName]) with { Disk = this });
        _gate = connection.Runtime.Gate;
        _openingThread = 0;
        return connection;
    }

    public void Release() => _released.TrySetResult();

    public void CreateDirectory(string path) => Enter(DiskCall.Create, Real).CreateDirectory(path);

    public IReadOnlyList<string> ListFiles(string directory) => Enter(DiskCall.Read, Real).ListFiles(directory);

    public IReadOnlyList<string> ListDirectories(string directory) => Enter(DiskCall.Read, Real).ListDirectories(directory);

    public void DeleteDirectory(string path) => Enter(DiskCall.Delete, Real).DeleteDirectory(path);

    public long? LengthOf(string path) => Enter(DiskCall.Other, Real).LengthOf(path);

    public IFile Open(string path) => new StalledFile(this, Enter(KindOfOpening(path), Real).Open(path), isMapped: false);

    public IFile OpenMapped(string path, long length) =>
        new StalledFile(this, Enter(KindOfOpening(path), Real).OpenMapped(path, length), isMapped: true);

    public void Delete(string path) => Enter(DiskCall.Delete, Real).Delete(path);

    public void Rename(string from, string to) => Enter(DiskCall.Other, Real).Rename(from, to);

    public void SyncDirectory(string path) => Enter(DiskCall.Sync, Real).SyncDirectory(path);

    public IDisposable TryLock(string directory) => Enter(DiskCall.Other, Real).TryLock(directory);

    public long FreeBytes(string directory) => Enter(DiskCall.Other, Real).FreeBytes(directory);

    private static DiskCall KindOfOpening(string path) => File.Exists(path) ? DiskCall.Other : DiskCall.Create;

    private T Enter<T>(DiskCall kind, T target)
    {
        if (_gate?.IsHeldByCurrentThread == true)
            CallsUnderLock.Enqueue($"{kind} {Environment.StackTrace}");
        if (Environment.CurrentManagedThreadId == _openingThread)
            return target;

        if (kind == stalled)
        {
            _blocked.TrySetResult();
            _released.Task.Wait(Eventually.Limit * 2);
        }

        if (kind == DiskCall.Create && IsFull)
            throw new IOException("No space left on device", OperatingSystem.IsWindows() ? unchecked((int)0x80070070) : 28);
        return target;
    }

    private sealed class StalledFile(StalledDisk disk, IFile file, bool isMapped) : IFile
    {
        public long Length => Access(DiskCall.Other).Length;

        public int Read(long offset, Span<byte> destination) => Access(DiskCall.Read).Read(offset, destination);

        public void Write(long offset, ReadOnlySpan<byte> source) => Access(DiskCall.Other).Write(offset, source);

        public void Truncate(long length) => Access(DiskCall.Other).Truncate(length);

        public void Sync() => disk.Enter(DiskCall.Sync, file).Sync();

        public void Dispose() => disk.Enter(DiskCall.Other, file).Dispose();

        private IFile Access(DiskCall kind) => isMapped ? file : disk.Enter(kind, file);
    }
}
