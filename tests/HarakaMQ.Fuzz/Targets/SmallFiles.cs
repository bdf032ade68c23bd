using System.Text;
using HarakaMQ.Broker;
using HarakaMQ.Broker.Cluster.Consensus;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Client.Routing;
using HarakaMQ.Engine.Configuration;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Fuzz.Harness;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Log;
using HarakaMQ.Storage.Repair;

namespace HarakaMQ.Fuzz.Targets;

/// <summary>What else lies in a data folder, as it is once its checksum has passed.</summary>
internal static class SmallFiles
{
    private const int WithLogs = 2 * 1024 * 1024;

    private static readonly BrokerOptions Options = new("data") { Name = "a", Cluster = new([new("a", "a:1"), new("b", "b:1")]) };

    public static Target[] Targets =>
    [
        new("member-file", input => Target.Tolerates(() => ReadMember(input)), () => [Member()]),
        new("cut-log", input => Target.Tolerates(() => ReplayCuts(input)), () => [Cuts()]) { FixedBytes = WithLogs },
        new("backlog-page", input => Target.Tolerates(() => BacklogPages.Read(new PackBuffer(), input)),
            () => [Page(MachineVersion.First), Page(MachineVersion.Newest)]),
        new("known-brokers", ReadBrokers, () => [Encoding.UTF8.GetBytes("a:1\n7\nb:1\na:1\nb:1\n[::1]:2")]) { FixedBytes = WithLogs },
        new("repair-journal", input => Target.Tolerates(() => Undo(input)), () => [[.. "damaged/1\nkept log/a\nfolder log\nhad log/a"u8]])
        {
            // A line may name a file, which is copied through a buffer.
            BytesPerByte = 16 * 1024,
        },
    ];

    private static Disk DiskWith(string name, byte[] content)
    {
        var disk = new Disk(new SeededRandom(1));
        ChecksummedFile.Write(disk, Path.Combine(Options.Directory, name), content);
        return disk;
    }

    private static byte[] Member()
    {
        var disk = new Disk(new SeededRandom(1));
        new MemberFile(disk, Options, () => 8).Save(PeerMessages.ClusterConfig);
        return ChecksummedFile.Read(disk, Path.Combine(Options.Directory, MemberFile.Name))!;
    }

    private static void ReadMember(byte[] input)
    {
        try
        {
            _ = new MemberFile(DiskWith(MemberFile.Name, input), Options, () => 8);
        }
        catch (BrokerException misfit)
        {
            throw new IOException(misfit.Message, misfit);
        }
    }

    private static byte[] Cuts()
    {
        var disk = new Disk(new SeededRandom(1));
        using (var cuts = new CutLog(disk, Options, default, 0))
        {
            cuts.SetTerm(1, vote: 7);
            cuts.TryAppendCommitted(PeerMessages.LoggedCut with { Id = new CutId(1, 1) });
            cuts.Append(PeerMessages.LoggedCut);
            cuts.SyncNow();
        }

        List<Step> records = [];
        using (OpenCuts(disk, (_, record) => records.Add(new Step(0, [.. record]))))
            return Step.Join(records);
    }

    private static SegmentLog OpenCuts(Disk disk, RecordVisitor? visit = null) =>
        SegmentLog.Open(disk, FolderLayout.CutsPath(Options.Directory), new LogOptions(4096), visit: visit);

    private static void ReplayCuts(byte[] input)
    {
        var disk = new Disk(new SeededRandom(1));
        using (SegmentLog log = OpenCuts(disk))
        {
            foreach (Step step in Step.Split(input).Where(step => step.Bytes.Length > 0))
                log.Append(step.Bytes);
            log.SyncNow();
        }

        new CutLog(disk, Options, default, 0).Dispose();
    }

    private static byte[] Page(MachineVersion version)
    {
        using var index = SegmentLog.Open(new Disk(new SeededRandom(1)), "index", new LogOptions(4096));
        var spans = new SpanList();
        spans.Add(new MessageSpan(new LogPosition(7, 24), 0, 1, 2, 30));
        spans.Add(new MessageSpan(new LogPosition(7, 90), 5, 0, 1, 9, ExpiresAt: 4, Retained: true, History: [1]));
        long position = new BacklogPages(index, new RecordCache(new CacheOptions()), pageSpans: 2).Store(spans, version);
        return [.. index.CreateReader(readAheadBytes: 0).Read(position)];
    }

    private static bool ReadBrokers(byte[] input)
    {
        var given = new HostAndPort("a", 1);
        var known = new KnownBrokers([given], input);
        Target.Require(known.All.Contains(given), "The address that was given is not tried.");
        return known.Tag != 0;
    }

    private static void Undo(byte[] input)
    {
        Disk disk = DiskWith("repairing", input);
        RepairJournal.Undo(disk, Options.Directory);
        string folder = Path.GetFullPath(Options.Directory) + Path.DirectorySeparatorChar;
        Target.Require(
            disk.Paths.All(path => Path.GetFullPath(path).StartsWith(folder, StringComparison.Ordinal)),
            "It wrote outside the folder.");
    }
}
