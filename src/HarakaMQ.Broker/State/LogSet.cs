using System.Globalization;
using HarakaMQ.Broker.Checkpoints;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Log;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Broker.State;

/// <summary>One member's log, or this broker's copy of it. A record has the same position in every copy.</summary>
internal sealed class MemberLog(ulong origin, SegmentLog log)
{
    public ulong Origin => origin;

    public SegmentLog Log => log;

    /// <summary>For the state machine, which reads it from end to end.</summary>
    public LogReader Committed { get; } = log.CreateReader(readAheadBytes: 128 * 1024);

    /// <summary>For deliveries, which read here and there.</summary>
    public LogReader Messages { get; } = log.CreateReader(readAheadBytes: 16 * 1024);
}

/// <summary>The logs in a broker's folder: its own, a copy of each other member's, and the pages of long backlogs.</summary>
internal sealed class LogSet : IDisposable
{
    public const string OwnFolder = "log";
    public const string IndexFolder = "index";
    public const string ForeignFolder = "foreign";

    private readonly Dictionary<ulong, MemberLog> _logs = [];
    private readonly IFileSystem _files;
    private readonly string _directory;
    private readonly ILogger _logger;

    public LogSet(IFileSystem files, BrokerOptions options, ulong self, CheckpointNeeds? needs, ILogger logger)
    {
        (_files, _directory, _logger) = (files, options.Directory, logger);
        var own = new LogOptions(options.SegmentBytes);
        Index = Open(IndexPath(_directory), own, needs?.Index);
        try
        {
            Own = Add(self, OwnPath(_directory), own, needs);
            foreach (ulong origin in StoredOrigins().Union(needs?.Logs.Keys.ToArray() ?? []))
            {
                if (origin != self && needs?.IsRetired(origin) != true)
                    Add(origin, ForeignPath(_directory, origin), LogOptions.Copy, needs);
            }
        }
        catch
        {
            Dispose();
            throw;
        }
    }

    public MemberLog Own { get; }

    public SegmentLog Index { get; }

    public Dictionary<ulong, MemberLog>.ValueCollection All => _logs.Values;

    public long Bytes
    {
        get
        {
            long bytes = Index.Bytes;
            foreach (MemberLog member in _logs.Values)
                bytes += member.Log.Bytes;
            return bytes;
        }
    }

    public MemberLog this[ulong origin] => _logs[origin];

    public static string OwnPath(string directory) => Path.Combine(directory, OwnFolder);

    public static string IndexPath(string directory) => Path.Combine(directory, IndexFolder);

    public static string ForeignPath(string directory, ulong origin) =>
        Path.Combine(directory, ForeignFolder, origin.ToString("x16", CultureInfo.InvariantCulture));

    public MemberLog? Find(ulong origin) => _logs.GetValueOrDefault(origin);

    public MemberLog FindOrCreate(ulong origin) => Find(origin) ?? Add(origin, ForeignPath(_directory, origin), LogOptions.Copy, null);

    /// <summary>Deletes the copies of former members' logs that a checkpoint has no use for.</summary>
    public void DeleteRetired(CheckpointNeeds needs)
    {
        if (!needs.Logs.Keys.Any(needs.IsRetired))
            return;

        foreach (ulong origin in StoredOrigins().Where(origin => needs.IsRetired(origin) && Find(origin)?.Log.IsSyncing != true))
        {
            if (_logs.Remove(origin, out MemberLog? retired))
                retired.Log.Dispose();
            _files.DeleteDirectory(ForeignPath(_directory, origin));
        }
    }

    public IDiskJob? PollSync()
    {
        foreach (MemberLog member in _logs.Values)
        {
            if (member.Log.PollSync() is { } sync)
                return sync;
        }

        return null;
    }

    public void Dispose()
    {
        foreach (MemberLog member in _logs.Values)
            member.Log.Dispose();
        Index.Dispose();
    }

    private IEnumerable<ulong> StoredOrigins() => _files.ListDirectories(Path.Combine(_directory, ForeignFolder))
        .Select(name => name.Length == 16 && ulong.TryParse(name, NumberStyles.AllowHexSpecifier, null, out ulong origin) ? origin : 0)
        .Where(origin => origin != 0)
        .Order();

    private MemberLog Add(ulong origin, string path, LogOptions options, CheckpointNeeds? needs)
    {
        SegmentLog log = Open(path, options, needs?.Logs.GetValueOrDefault(origin));
        if (log.TruncationNotice is { } notice)
            _logger.LogTailCut(notice);
        return _logs[origin] = new MemberLog(origin, log);
    }

    // Found now, a missing file stops the start. Found later, it would stop a broker that clients rely on.
    private SegmentLog Open(string directory, LogOptions options, LogNeeds? needs)
    {
        foreach (int segment in needs?.Segments ?? [])
        {
            if (Path.Combine(directory, LogFormat.FileName(segment)) is var path && _files.LengthOf(path) is null)
                throw new StorageDamagedException(path, 0, "the file is missing");
        }

        return SegmentLog.Open(_files, directory, options, needs?.From ?? 0);
    }
}
