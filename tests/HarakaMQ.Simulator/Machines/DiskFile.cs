using HarakaMQ.Storage.Files;

namespace HarakaMQ.Simulator.Machines;

/// <summary>A file twice over: as the page cache shows it, and as the platter holds it.</summary>
internal sealed class DiskFile(Disk disk)
{
    public const string SyncFailed = "The simulated disk failed to sync.";

    private const int SectorBytes = 512;

    private readonly SortedSet<int> _dirtySectors = [];
    private byte[] _cached = [];
    private byte[] _durable = [];
    private int _durableLength;

    public int Length { get; private set; }

    public void Write(long offset, ReadOnlySpan<byte> source)
    {
        if (disk.CapacityBytes < long.MaxValue && offset + source.Length - Length > Math.Max(0, disk.FreeBytes("")))
            throw new IOException("No space left on the simulated disk.", OperatingSystem.IsWindows() ? unchecked((int)0x80070070) : 28);

        try
        {
            disk.CountOperation();
        }
        catch (CrashException)
        {
            Put((int)offset, source[..disk.Random.Next(source.Length + 1)]);
            throw;
        }

        Put((int)offset, source);
    }

    public void CutPower(double survival)
    {
        foreach (int sector in _dirtySectors)
        {
            if (disk.Random.Chance(survival))
                Persist(sector, disk.Random.Chance(0.1) ? disk.Random.Next(SectorBytes) : SectorBytes);
        }

        _dirtySectors.Clear();
        Length = _durableLength = disk.Random.Chance(survival) ? Length : _durableLength;
        _durable.AsSpan(Length).Clear();
        _durable.CopyTo(_cached, 0);
    }

    public DiskFile CopyTo(Disk other) =>
        new(other) { _cached = [.. _cached], _durable = [.. _cached], Length = Length, _durableLength = Length };

    public void FlipBit(long offset) => _durable[offset] = _cached[offset] ^= 1;

    private void Put(int offset, ReadOnlySpan<byte> source)
    {
        int end = offset + source.Length;
        if (end > _cached.Length)
        {
            Array.Resize(ref _cached, (Math.Max(end, 2 * _cached.Length) / SectorBytes * SectorBytes) + SectorBytes);
            Array.Resize(ref _durable, _cached.Length);
        }

        source.CopyTo(_cached.AsSpan(offset));
        Length = Math.Max(Length, end);
        disk.BytesWritten += source.Length;
        for (int sector = offset / SectorBytes; sector * SectorBytes < end; sector++)
            _dirtySectors.Add(sector);
    }

    private void Persist(int sector, int bytes) =>
        _cached.AsSpan(sector * SectorBytes, bytes).CopyTo(_durable.AsSpan(sector * SectorBytes));

    private void Truncate(int length, bool keepLength)
    {
        int oldLength = Length;
        Write(length, new byte[Math.Max(0, _cached.AsSpan(0, Length).LastIndexOfAnyExcept((byte)0) + 1 - length)]);
        Length = keepLength ? oldLength : length;
    }

    private void CheckMayWait() => disk.CheckMayWait();

    private void Sync()
    {
        CheckMayWait();
        disk.CountOperation();
        bool fails = disk.FailNextSync && _dirtySectors.Count > 0;
        foreach (int sector in _dirtySectors.Where(_ => !fails))
            Persist(sector, SectorBytes);
        _dirtySectors.Clear();
        if (fails)
        {
            disk.FailNextSync = false;
            throw new IOException(SyncFailed);
        }

        _durableLength = Length;
    }

    public sealed class Handle(DiskFile file, bool isMapped) : IFile
    {
        private bool _closed;

        public long Length => Open.Length;

        private DiskFile Open => _closed ? throw new ObjectDisposedException(nameof(Handle)) : file;

        public int Read(long offset, Span<byte> destination)
        {
            file.CheckMayWait();
            Span<byte> rest = Open._cached.AsSpan(0, file.Length)[(int)Math.Min(offset, file.Length)..];
            int count = Math.Min(rest.Length, destination.Length);
            rest[..count].CopyTo(destination);
            return count;
        }

        public void Write(long offset, ReadOnlySpan<byte> source)
        {
            if (isMapped && offset + source.Length > Length)
                throw new InvalidOperationException("A write went past the end of a mapped file.");
            Open.Write(offset, source);
        }

        public void Truncate(long length) => Open.Truncate((int)length, keepLength: isMapped);

        public void Sync() => Open.Sync();

        public void Dispose() => _closed = true;
    }
}
