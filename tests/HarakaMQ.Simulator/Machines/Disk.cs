using HarakaMQ.Primitives;
using HarakaMQ.Storage.Files;

namespace HarakaMQ.Simulator.Machines;

/// <summary>Thrown from inside a disk operation, where the process dies.</summary>
internal sealed class CrashException : Exception;

/// <summary>A disk that keeps only what it promised to: synced bytes under synced names.</summary>
internal sealed class Disk(SeededRandom random) : IFileSystem
{
    private readonly List<NameChange> _unsyncedNames = [];
    private Dictionary<string, DiskFile> _names = [];
    private readonly Dictionary<string, DiskFile> _durableNames = [];

    /// <summary>How many more changes succeed before the process dies in one. Negative for no end.</summary>
    public int OperationsUntilCrash { get; set; } = -1;

    /// <summary>Set while the process holds the lock that Raft's heartbeats need. A read or a sync then fails the run.</summary>
    public bool RefusesWaiting { get; set; }

    public bool FailNextSync { get; set; }

    public long CapacityBytes { get; set; } = long.MaxValue;

    public long BytesWritten { get; set; }

    public int RenamedSegments { get; private set; }

    public long UsedBytes => _names.Values.Sum(file => file.Length);

    public IEnumerable<string> Paths => _names.Keys.Order(StringComparer.Ordinal);

    public SeededRandom Random => random;

    public void CreateDirectory(string path)
    {
    }

    public IReadOnlyList<string> ListFiles(string directory) =>
        [.. _names.Keys.Where(path => Path.GetDirectoryName(path) == directory).Select(path => Path.GetFileName(path))];

    public IReadOnlyList<string> ListDirectories(string directory) => [.. _names.Keys.Select(Path.GetDirectoryName).Distinct()
        .Where(folder => Path.GetDirectoryName(folder) == directory).Select(folder => Path.GetFileName(folder)!)];

    public void DeleteDirectory(string path) => ListFiles(path).ToList().ForEach(name => Delete(Path.Combine(path, name)));

    public long? LengthOf(string path) => _names.GetValueOrDefault(path)?.Length;

    public IFile Open(string path) => new DiskFile.Handle(Find(path), isMapped: false);

    public IFile OpenMapped(string path, long length)
    {
        DiskFile file = Find(path);
        if (length > file.Length)
            file.Write(file.Length, new byte[length - file.Length]);
        return new DiskFile.Handle(file, isMapped: true);
    }

    public void Delete(string path)
    {
        if (_names.ContainsKey(path))
            Change(new NameChange(path, null, null));
    }

    public void Rename(string from, string to)
    {
        Change(new NameChange(from, to, _names[from]));
        RenamedSegments += from.EndsWith(".log", StringComparison.Ordinal) ? 1 : 0;
    }

    public void SyncDirectory(string path)
    {
        CheckMayWait();
        CountOperation();
        bool IsHere(NameChange change) => Path.GetDirectoryName(change.Added ?? change.Removed) == path;
        _unsyncedNames.Where(IsHere).ToList().ForEach(change => change.ApplyTo(_durableNames));
        _unsyncedNames.RemoveAll(IsHere);
    }

    public IDisposable? TryLock(string directory) => throw new NotSupportedException("Shells lock folders; the logic does not.");

    public long FreeBytes(string directory) => CapacityBytes - UsedBytes;

    public void CutPower()
    {
        double survival = random.Pick(0, 0.5, 0.9, 1);
        _unsyncedNames.Where(_ => random.Chance(survival)).ToList().ForEach(change => change.ApplyTo(_durableNames));
        _unsyncedNames.Clear();
        _names = new(_durableNames);
        foreach (DiskFile file in _names.Values)
            file.CutPower(random.Pick(0, 0.5, 0.9, 1));
    }

    /// <summary>Makes <paramref name="other"/> hold what this disk holds now, as a backup or a cloned card would.</summary>
    public void CopyTo(Disk other)
    {
        other.Wipe();
        foreach ((string path, DiskFile file) in _names)
            other._names[path] = other._durableNames[path] = file.CopyTo(other);
    }

    public void Wipe()
    {
        _names.Clear();
        _durableNames.Clear();
        _unsyncedNames.Clear();
    }

    public void FlipBit(string path, long offset) => _names[path].FlipBit(offset);

    public void CheckMayWait() => Invariant.Assert(!RefusesWaiting, "A broker reads and syncs only in disk jobs.");

    public void CountOperation()
    {
        if (OperationsUntilCrash >= 0 && OperationsUntilCrash-- == 0)
            throw new CrashException();
    }

    private DiskFile Find(string path)
    {
        if (!_names.ContainsKey(path))
            Change(new NameChange(null, path, new DiskFile(this)));
        return _names[path];
    }

    private void Change(NameChange change)
    {
        CountOperation();
        change.ApplyTo(_names);
        _unsyncedNames.Add(change);
    }

    private sealed record NameChange(string? Removed, string? Added, DiskFile? File)
    {
        public void ApplyTo(Dictionary<string, DiskFile> names)
        {
            if (Removed is not null)
                names.Remove(Removed);
            if (Added is not null)
                names[Added] = File!;
        }
    }
}
