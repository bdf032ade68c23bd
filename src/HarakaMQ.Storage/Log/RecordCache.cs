namespace HarakaMQ.Storage.Log;

internal enum Lookup
{
    Found,

    /// <summary>A disk job will load it, and then call the waiter.</summary>
    Loading,

    /// <summary>The record is deleted or damaged, or none starts at that position.</summary>
    Missing,
}

/// <param name="ChunkBytes">The unit of allocation and of reading ahead. A larger record is read alone, or in parts of this size.</param>
/// <param name="AppendedChunks">How many chunks of the latest appends are kept.</param>
/// <param name="LoadedChunks">How many chunks that were read from disk are kept.</param>
internal sealed record CacheOptions(int ChunkBytes = 256 * 1024, int AppendedChunks = 24, int LoadedChunks = 12);

/// <summary>
/// Lets single-threaded logic read logs without waiting for a disk. It holds the latest appends, and has disk jobs load the rest. Bytes
/// that it returns are valid until the next append, load or <see cref="Trim"/>.
/// </summary>
internal sealed class RecordCache(CacheOptions options)
{
    private const int MaxConcurrentLoads = 4;

    private readonly Dictionary<RecordKey, Entry> _entries = [];
    private readonly Dictionary<RecordKey, HashSet<Action>> _waiters = [];
    private readonly Queue<RecordKey> _requests = new();
    private readonly HashSet<RecordKey> _loading = [];
    private readonly Queue<CacheChunk> _appended = new();
    private readonly Queue<CacheChunk> _loaded = new();
    private readonly Stack<CacheChunk> _spare = new();
    private CacheChunk? _tail;
    private byte[]? _spareLarge;
    private long _loadedBytes;
    private RecordKey? _urgent;
    private bool _wasUsed;

    /// <summary>Whether a miss is read on the caller's thread. That suits a start, a stop and a repair, when nobody else waits.</summary>
    public bool LoadsInline { get; set; } = true;

    /// <summary>Finds a record's verified payload.</summary>
    /// <param name="log">The log.</param>
    /// <param name="position">Where the record starts.</param>
    /// <param name="waiter">
    /// Is called once when the load has ended, and must look again before the next ends. Null for the one reader that looks again after
    /// every job, and that all others depend on: its load goes first.
    /// </param>
    /// <param name="payload">The payload, if it is found.</param>
    public Lookup Find(SegmentLog log, long position, Action? waiter, out ReadOnlySpan<byte> payload)
    {
        Lookup lookup = Find(new RecordKey(log, position, RecordKey.Whole), waiter, out payload);
        payload = lookup == Lookup.Found ? payload[LogFormat.RecordHeaderBytes..] : default;
        return lookup;
    }

    /// <summary>
    /// Finds some of a record's bytes, from <paramref name="start"/> on, counted from its header. A large record is not loaded whole,
    /// and so is not verified.
    /// </summary>
    public Lookup FindPart(SegmentLog log, long position, int start, Action? waiter, out ReadOnlySpan<byte> bytes)
    {
        var whole = new RecordKey(log, position, RecordKey.Whole);
        RecordKey part = whole with { Part = start / options.ChunkBytes };
        Lookup lookup = Lookup.Loading;
        bytes = default;
        if (!_entries.ContainsKey(whole))
            lookup = Find(part, waiter, out bytes);

        // The load of a first part brings a small record whole.
        bool isWhole = _entries.ContainsKey(whole);
        if (isWhole)
            lookup = Find(whole, waiter, out bytes);

        int skip = isWhole ? start : start % options.ChunkBytes;
        bytes = bytes[Math.Min(skip, bytes.Length)..];
        return lookup == Lookup.Found && bytes.IsEmpty ? Lookup.Missing : lookup;
    }

    /// <summary>As <see cref="Find(SegmentLog, long, Action?, out ReadOnlySpan{byte})"/>, for a record that must exist.</summary>
    /// <exception cref="StorageDamagedException">It is missing or damaged.</exception>
    public bool TryRead(SegmentLog log, long position, Action? waiter, out ReadOnlySpan<byte> payload) =>
        Find(log, position, waiter, out payload) switch
        {
            Lookup.Missing => throw log.DamageAt(position),
            var lookup => lookup == Lookup.Found,
        };

    /// <summary>Keeps a record that was just appended, given in two parts with its header.</summary>
    public void Add(SegmentLog log, long position, ReadOnlySpan<byte> first, ReadOnlySpan<byte> second)
    {
        int length = first.Length + second.Length;
        if (length > options.ChunkBytes)
            return;

        if (_tail?.HasRoomFor(length) != true)
        {
            if (_appended.Count == options.AppendedChunks)
                Evict(_appended.Dequeue());
            _appended.Enqueue(_tail = TakeChunk());
        }

        int offset = _tail.Claim(new RecordKey(log, position, RecordKey.Whole), length);
        first.CopyTo(_tail.Bytes.AsSpan(offset));
        second.CopyTo(_tail.Bytes.AsSpan(offset + first.Length));
        _entries[_tail.Items[^1].Key] = new Entry(_tail, offset, length);
        _wasUsed = true;
    }

    public IDiskJob? PollLoad()
    {
        (RecordKey? urgent, _urgent) = (_urgent, null);
        if (urgent is { } first && IsWaiting(first))
            return BeginLoad(first);

        while (_loading.Count < MaxConcurrentLoads && _requests.TryDequeue(out RecordKey key))
        {
            if (IsWaiting(key))
                return BeginLoad(key);
        }

        return null;
    }

    /// <summary>Frees all memory if the cache was not used since the last call, and otherwise what large records took.</summary>
    public void Trim()
    {
        _spareLarge = null;
        if (_wasUsed || _appended.Count + _loaded.Count + _spare.Count <= 1)
        {
            _wasUsed = false;
            return;
        }

        _entries.Clear();
        _entries.TrimExcess();
        _appended.Clear();
        _loaded.Clear();
        _spare.Clear();
        _tail = null;
        _loadedBytes = 0;
    }

    private Lookup Find(RecordKey key, Action? waiter, out ReadOnlySpan<byte> bytes)
    {
        _wasUsed = true;
        bytes = default;
        if (!_entries.TryGetValue(key, out Entry entry))
        {
            if (!(key.Position < key.Log.EndOf(LogFormat.SegmentOf(key.Position))))
                return Lookup.Missing;
            if (!LoadsInline)
            {
                Request(key, waiter);
                return Lookup.Loading;
            }

            BeginLoad(key).RunInline();
            _entries.TryGetValue(key, out entry);
        }

        bytes = entry.Length == 0 ? default : entry.Chunk.Bytes.AsSpan(entry.Offset, entry.Length);
        return bytes.IsEmpty ? Lookup.Missing : Lookup.Found;
    }

    private void Request(RecordKey key, Action? waiter)
    {
        if (!_waiters.TryGetValue(key, out HashSet<Action>? waiters))
        {
            _waiters[key] = waiters = [];
            _requests.Enqueue(key);
        }

        if (waiter is not null)
            waiters.Add(waiter);
        else
            _urgent = key;
    }

    private bool IsWaiting(RecordKey key) => _waiters.ContainsKey(key) && !_loading.Contains(key);

    private RecordLoad BeginLoad(RecordKey key)
    {
        _loading.Add(key);
        (byte[]? large, _spareLarge) = (_spareLarge, null);
        return new RecordLoad(key, key.Log.OpenForLoad(LogFormat.SegmentOf(key.Position)), TakeChunk(), large, Finish);
    }

    private void Finish(RecordKey requested, CacheChunk chunk)
    {
        _loading.Remove(requested);
        _wasUsed = true;
        _loadedBytes += chunk.Bytes.Length;
        while (_loaded.Count > 0 && _loadedBytes > (long)options.LoadedChunks * options.ChunkBytes)
        {
            _loadedBytes -= _loaded.Peek().Bytes.Length;
            Evict(_loaded.Dequeue());
        }

        _loaded.Enqueue(chunk);
        foreach ((RecordKey key, int offset, int length) in chunk.Items)
        {
            _entries[key] = new Entry(chunk, offset, length);
            Wake(key);
        }

        Wake(requested);
    }

    private void Wake(RecordKey key)
    {
        if (_waiters.Count == 0 || !_waiters.Remove(key, out HashSet<Action>? waiters))
            return;
        foreach (Action waiter in waiters)
            waiter();
    }

    private CacheChunk TakeChunk() =>
        _spare.TryPop(out CacheChunk? spare) ? spare : new CacheChunk(GC.AllocateUninitializedArray<byte>(options.ChunkBytes));

    private void Evict(CacheChunk chunk)
    {
        foreach ((RecordKey key, _, _) in chunk.Items)
        {
            // A record that was loaded again since belongs to its newer chunk.
            if (_entries.Remove(key, out Entry entry) && entry.Chunk != chunk)
                _entries[key] = entry;
        }

        chunk.Clear();
        if (chunk.Bytes.Length > options.ChunkBytes)
            _spareLarge = chunk.Bytes;
        else if (_spare.Count < MaxConcurrentLoads)
            _spare.Push(chunk);
    }

    /// <summary>With a length of zero, it notes that the record could not be read.</summary>
    private readonly record struct Entry(CacheChunk Chunk, int Offset, int Length);
}
