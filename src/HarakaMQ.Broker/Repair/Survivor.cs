using HarakaMQ.Broker.Cluster.Consensus;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Log.Checkpoints;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Storage.Files;
using Microsoft.Extensions.Logging.Abstractions;

namespace HarakaMQ.Broker.Repair;

/// <summary>Makes a standalone broker's folder of a cluster's last member, with all that it has stored, committed or not.</summary>
/// <param name="files">The disk.</param>
/// <param name="directory">The folder, which the caller has locked.</param>
/// <param name="date">The date, in microseconds since 1970.</param>
internal sealed class Survivor(IFileSystem files, string directory, long date)
{
    private readonly BrokerOptions _options = new(directory) { Cluster = new ClusterOptions([]), StartDate = date };
    private bool _hasGuessed;

    /// <summary>Returns what the operator should know. It can be repeated after a crash.</summary>
    /// <exception cref="IOException">The folder is damaged, or has none of its cluster's data.</exception>
    public List<string> MakeStandalone()
    {
        ulong id = new MemberFile(files, directory).Id;
        List<string> report = id == 0 ? [] : Seal(id);

        // A start would do this too, but 'verify' would not.
        new CheckpointStore(files, _options, NullLogger.Instance).LoadNewest(new MemberFile(files, directory).Id);
        return report;
    }

    private List<string> Seal(ulong id)
    {
        FolderCheck.RefuseEmptiedLogs(files, directory);
        using var journal =
            new Journal(files, _options, id, new CheckpointStore(files, _options, NullLogger.Instance), NullLogger.Instance);
        var incoming = new IncomingFolder(files, directory);
        if (!incoming.IsStateDiscarded)
            ApplyCuts(journal);
        if (incoming.IsStateDiscarded || journal.ClusterConfig is not { } config)
            throw new IOException($"'{directory}' has none of its cluster's data yet. Use another member's folder, or a backup.");

        // A former member's last records were given up when it was removed.
        LogPosition[] ends = [.. journal.Logs.All.Select(
            it => new LogPosition(it.Origin, config.Find(it.Origin) is null ? journal.AppliedIn(it.Origin) : it.Log.Synced))];
        Apply(journal, journal.AppliedCut with { Index = journal.AppliedCut.Index + 1 }, new Cut(journal.State.Time, ends), isSure: false);
        journal.Logs.Index.SyncNow();
        incoming.Prepare();
        incoming.SealAsStandalone(Snapshot.Take(journal.State, journal.Needs()));

        IEnumerable<string> others = config.Members.Where(member => member.Id != id).Select(member => $"'{member.Name}'");
        return
        [
            $"Kept: {journal.State.Queues.Values.Sum(queue => queue.Ready + queue.Unacked)} message(s) in {journal.State.Queues.Count} "
                + $"queue(s), {journal.State.Retained.Messages} retained value(s) and {journal.State.Clients.Count} client(s).",
            $"May be missing: what {string.Join(" and ", others)} confirmed without this member. If it was in step to the end, that is "
                + "their last moments. Otherwise it is all since it fell behind: messages, subscriptions, users and revocations.",
            $"May be repeated: messages that were acknowledged in that time{(_hasGuessed ? ", or just before" : "")}.",
        ];
    }

    private void ApplyCuts(Journal journal)
    {
        using var cuts = new CutLog(files, _options, journal.AppliedCut, journal.ClusterConfig?.Epoch ?? 0);

        // The commit index on the disk lags. But a master proposes a cut only once it has applied the one before.
        long lastProposed = cuts.Last.Index;
        while (lastProposed > cuts.Committed.Index && cuts[lastProposed].Cut.Time == 0)
            lastProposed--;
        long committed = Math.Max(cuts.Committed.Index, lastProposed - 1);
        while (journal.AppliedCut.Index < cuts.Last.Index)
        {
            (CutId id, Cut cut) = cuts[journal.AppliedCut.Index + 1];
            LogPosition[] stored = [.. cut.Positions.Where(end => journal.Logs.Find(end.Origin) is not null)
                .Select(end => end with { Position = Math.Min(end.Position, journal.Logs[end.Origin].Log.Synced) })];
            Apply(journal, id, cut with { Positions = stored }, id.Index <= committed && stored.SequenceEqual(cut.Positions));
        }
    }

    // In another order than the cluster's, the offsets in acks would name other messages. New offsets make those acks miss.
    private void Apply(Journal journal, CutId id, Cut cut, bool isSure)
    {
        if (!isSure)
            journal.State.Context.Floor = Math.Max(journal.State.Context.Floor, Journal.FloorAt(date));
        _hasGuessed |= !isSure && cut.Positions.Any(end => end.Position > journal.AppliedIn(end.Origin));
        journal.Begin(id, cut);
        journal.ApplyAllInline();
    }
}
