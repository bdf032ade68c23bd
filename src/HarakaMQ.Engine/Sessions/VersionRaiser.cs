using HarakaMQ.Engine.Configuration;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Primitives;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Engine.Sessions;

/// <summary>Has the master log a higher version once every member supports it. A standalone broker does so at its start.</summary>
internal sealed class VersionRaiser(Journal journal, Ingress ingress, IQuorum quorum, EngineOptions options, ILogger logger)
{
    // The operator of a new folder has no older release to go back to, and need not be told.
    private int _told = journal.AppliedTime == 0 ? options.MaxVersion : journal.Version.Number;
    private long _lastAppended;

    public void Advance(Instant now)
    {
        int version = journal.Version.Number;
        if (version > _told)
            logger.LogVersionRaised(_told = version);
        if (version >= options.MaxVersion || !quorum.IsMaster || _lastAppended >= journal.Applied)
            return;

        if (Math.Min(options.MaxVersion, quorum.FindCommonVersion()) is var common && common > version)
            _lastAppended = ingress.Append(now, new LogRecord { Kind = RecordKind.Tick, Client = "", Version = common });
    }
}
