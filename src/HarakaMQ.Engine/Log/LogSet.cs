using HarakaMQ.Engine.Configuration;
using HarakaMQ.Engine.Log.Checkpoints;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Log;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Engine.Log;

/// <summary>One member's log, or this broker's copy of it. A record has the same position in every copy.</summary>
internal sealed record MemberLog(ulong Origin, SegmentLog Log);

/// <summary>The logs in a broker's folder: its own, a copy of each other member's, and the index with the pages of long backlogs.</summary>
internal sealed class LogSet : IDisposable
{
    private readonly Dictionary<ulong, MemberLog> _logs = [];
    private readonly IFileSystem _files;
    private readonly string _directory;
    private readonly ILogger _logger;
    private readonly LogOptions _copyOptions;
    private ulong? _wantedOrigin;
    private ulong? _openingOrigin;

    /// <summary>With <paramref name="rewindsIndex"/>, it drops the pages after the checkpoint, which replay writes again.</summary>
    public LogSet(IFileSystem files, EngineOptions options, ulong self, CheckpointNeeds? needs, bool rewindsIndex, ILogger logger)
    {
        _files = files;
        _directory = options.Directory;
        _logger = logger;
        Cache = new RecordCache(options.Cache);
        _copyOptions = LogOptions.Copy with { Cache = Cache };
        var own = new LogOptions(options.SegmentBytes);

        // A page is written because it will not be needed soon, so it must not push fresh records out of the cache.
        Index = Open(FolderLayout.IndexPath(_directory), own with { EndsAtStart = rewindsIndex }, needs?.Index);
        try
        {
            Own = Add(self, Open(FolderLayout.OwnPath(_directory), own with { Cache = Cache }, needs?.Logs.GetValueOrDefault(self)));
            foreach (ulong origin in FolderLayout.ForeignOrigins(_files, _directory).Union(needs?.Logs.Keys.ToArray() ?? []))
            {
                if (origin != self && needs?.IsRetired(origin) != true)
                    Add(origin, OpenCopy(origin, needs?.Logs.GetValueOrDefault(origin)));
            }
        }
        catch
        {
            Dispose();
            throw;
        }
    }

    public RecordCache Cache { get; }

    public MemberLog Own { get; }

    public SegmentLog Index { get; }

    public Dictionary<ulong, MemberLog>.ValueCollection All => _logs.Values;

    /// <summary>What the checkpoints count for in <see cref="Bytes"/>.</summary>
    public long CheckpointBytes { get; set; }

    /// <summary>What counts against <c>MaxDiskBytes</c>.</summary>
    public long Bytes
    {
        get
        {
            long bytes = Index.Bytes + CheckpointBytes;
            foreach (MemberLog member in _logs.Values)
                bytes += member.Log.Bytes;
            return bytes;
        }
    }

    public MemberLog this[ulong origin] => _logs[origin];

    public MemberLog? Find(ulong origin) => _logs.GetValueOrDefault(origin);

    /// <summary>Null until a disk job has made a copy for this origin. Ask again after each job.</summary>
    public MemberLog? FindOrOpen(ulong origin)
    {
        if (!_logs.TryGetValue(origin, out MemberLog? log) && origin != _openingOrigin)
            _wantedOrigin = origin;
        return log;
    }

    /// <summary>Deletes the copies of former members' logs that a checkpoint has no use for.</summary>
    public void DeleteRetired(CheckpointNeeds needs)
    {
        if (!needs.Logs.Keys.Any(needs.IsRetired))
            return;

        foreach (ulong origin in FolderLayout.ForeignOrigins(_files, _directory).Where(needs.IsRetired))
        {
            if (origin == _openingOrigin || Find(origin)?.Log.IsSyncing == true)
                continue;
            if (_logs.Remove(origin, out MemberLog? retired))
                retired.Log.Dispose();
            _files.DeleteDirectory(FolderLayout.ForeignPath(_directory, origin));
        }
    }

    public IDiskJob? PollDiskJob()
    {
        foreach (MemberLog member in _logs.Values)
        {
            if (member.Log.PollSync() is { } sync)
                return sync;
        }

        return Cache.PollLoad() ?? (_wantedOrigin is { } wanted && _openingOrigin is null ? BeginOpen(wanted) : null);
    }

    public void Dispose()
    {
        foreach (MemberLog member in _logs.Values)
            member.Log.Dispose();
        Index.Dispose();
    }

    private DiskJob BeginOpen(ulong origin)
    {
        _wantedOrigin = null;
        _openingOrigin = origin;
        SegmentLog? opened = null;
        return new DiskJob(() => opened = OpenCopy(origin, needs: null), () =>
        {
            _openingOrigin = null;
            Add(origin, opened!);
        });
    }

    private MemberLog Add(ulong origin, SegmentLog log)
    {
        if (log.TruncationNotice is { } notice)
            _logger.LogTailTruncated(notice);
        return _logs[origin] = new MemberLog(origin, log);
    }

    private SegmentLog OpenCopy(ulong origin, LogNeeds? needs) => Open(FolderLayout.ForeignPath(_directory, origin), _copyOptions, needs);

    // Check for missing segments at the start, rather than fail later while clients rely on the broker.
    private SegmentLog Open(string directory, LogOptions options, LogNeeds? needs)
    {
        foreach (int segment in needs?.Segments ?? [])
        {
            string path = Path.Combine(directory, LogFormat.FileName(segment));
            if (_files.LengthOf(path) is null)
                throw new StorageDamagedException(path, 0, "the file is missing");
        }

        return SegmentLog.Open(_files, directory, options, needs?.From ?? 0);
    }
}
