using System.Text;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Storage.Repair;

/// <summary>What is damaged in a data folder, and what a repair loses by it, in words for the operator.</summary>
internal sealed class Findings(IFileSystem files, string directory)
{
    /// <summary>The folder in a data folder that holds what was found damaged, and is never read again.</summary>
    public const string DamagedName = "damaged";

    private const int MaxLinesInSummary = 16;

    private readonly List<string> _damage = [];
    private readonly HashSet<string> _damagedFiles = [];
    private readonly List<Gap> _gaps = [];
    private readonly HashSet<(string Path, long Position)> _gapStarts = [];

    public IFileSystem Files => files;

    public string Directory => directory;

    public IReadOnlyList<string> Damage => _damage;

    public List<string> Losses { get; } = [];

    /// <summary>What may be delivered twice.</summary>
    public List<string> Repeats { get; } = [];

    /// <summary>
    /// The files that a repair copies first: the damaged ones, those that it changes, and any that hold what it gives up.
    /// </summary>
    public HashSet<string> Kept { get; } = [];

    /// <summary>Where this repair keeps the originals.</summary>
    public string Originals => field ??= Enumerable.Range(1, int.MaxValue)
        .Select(number => Path.Combine(directory, DamagedName, $"{number}"))
        .First(path => files.ListDirectories(path).Count + files.ListFiles(path).Count == 0);

    public string[] Report =>
    [
        .. Damage,
        .. Losses.DefaultIfEmpty("Nothing.").Select(loss => $"Lost: {loss}"),
        .. Repeats.Select(repeat => $"May be repeated: {repeat}"),
    ];

    /// <summary>The start of the report, for one line of a log.</summary>
    public string Summary => string.Join(' ', Report.Take(MaxLinesInSummary));

    /// <summary>Puts the report beside the original files.</summary>
    public void SaveReport()
    {
        files.CreateDirectory(Originals);
        using IFile file = files.Open(Path.Combine(Originals, "report.txt"));
        file.Write(0, Encoding.UTF8.GetBytes(string.Concat(Report.Select(line => line + Environment.NewLine))));
    }

    /// <summary>How many records of a log are bad, each by itself. Null if anything else is damaged.</summary>
    public int? LoneRecordsIn(string log) =>
        _gaps.All(gap => gap.IsLoneRecord && Path.GetDirectoryName(gap.Path) == log)
        && _damagedFiles.SetEquals(_gaps.Select(gap => gap.Path))
            ? _gaps.Count
            : null;

    public bool IsDamaged(string path) => _damagedFiles.Contains(path);

    /// <summary>Records damage to a file. Only its first finding is reported.</summary>
    public void Add(string path, string finding)
    {
        Kept.Add(path);
        if (_damagedFiles.Add(path))
            _damage.Add(finding);
    }

    public void Add(Gap gap)
    {
        // A reader that misses a record says only where it began, which a scan may have reported already.
        if (!_gapStarts.Add((gap.Path, gap.Position)))
            return;

        _gaps.Add(gap);
        Add(gap.Path, gap.ToString());
    }

    /// <summary>Records the damage in the segments that exist, needed or not.</summary>
    public void Check(LogScanner log)
    {
        foreach (int number in log.Numbers)
            log.Scan(number, LogFormat.SegmentStart(number), null, Add);
    }

    /// <summary>A <see cref="ChecksummedFile"/>'s content, or null if it is missing or damaged.</summary>
    public byte[]? ReadChecksummed(string path)
    {
        try
        {
            return ChecksummedFile.Read(files, path);
        }
        catch (StorageDamagedException damage)
        {
            Add(path, damage.Finding + ".");
            return null;
        }
    }
}
