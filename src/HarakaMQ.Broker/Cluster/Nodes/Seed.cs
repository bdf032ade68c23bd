using HarakaMQ.Engine.Configuration;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Log.Checkpoints;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Storage.Files;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Broker.Cluster.Nodes;

/// <summary>
/// A standalone broker's data, from which a cluster is to grow. Until all other members have answered and are empty, the broker runs on
/// an empty folder in memory, so that a refusal leaves this one as it was.
/// </summary>
internal sealed class Seed(IFileSystem files, BrokerOptions options, ILogger logger)
{
    /// <summary>The cut that stands for the seed's state. No master has its term.</summary>
    public static readonly CutId Cut = new(Index: 1, Term: 0);

    /// <summary>Null unless the settings have a cluster, and the folder a standalone broker's data.</summary>
    public static Seed? Find(IFileSystem files, BrokerOptions options, ILogger logger) =>
        options.IsClustered
        && files.LengthOf(Path.Combine(options.Directory, MemberFile.Name)) is null
        && files.ListFiles(FolderLayout.OwnPath(options.Directory)).Count > 0
        && files.ListFiles(FolderLayout.CutsPath(options.Directory)).Count == 0
        && !new IncomingFolder(files, options.Directory).IsSealed
            ? new Seed(files, options, logger)
            : null;

    /// <summary>Stores the state as the cluster's first checkpoint. The next start makes the folder a member's. For a disk job.</summary>
    public void Seal(ClusterConfig config)
    {
        BrokerOptions alone = options with { Cluster = null };
        FolderCheck.RefuseEmptiedLogs(files, alone.Directory);
        using var journal = new Journal(files, alone, self: 0, new CheckpointStore(files, alone, logger), logger);

        // Release 1 cannot keep a copy of a standalone broker's log.
        new Ingress(journal, new TentativeSubscriptions(journal))
            .Append(default, new LogRecord { Kind = RecordKind.Tick, Client = "", Version = options.MaxVersion });
        journal.Log.SyncNow();
        journal.ApplyAllInline();
        journal.Logs.Index.SyncNow();

        var incoming = new IncomingFolder(files, alone.Directory);
        incoming.Prepare();
        incoming.Seal(CheckpointDatabase.Write(Snapshot.Take(journal.State, journal.Needs() with { Cut = Cut, ClusterConfig = config })));
        logger.LogSeedSealed();
    }
}
