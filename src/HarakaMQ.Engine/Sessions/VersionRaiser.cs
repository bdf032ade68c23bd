using HarakaMQ.Engine.Configuration;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Primitives;

namespace HarakaMQ.Engine.Sessions;

/// <summary>Has the master log a higher version once every member supports it. A standalone broker does so at its start.</summary>
internal sealed class VersionRaiser(Journal journal, Ingress ingress, IQuorum quorum, EngineOptions options)
{
    private long _lastAppended;

    public void Advance(Instant now)
    {
        int version = journal.Version.Number;
        if (version >= options.MaxVersion || !quorum.IsMaster || _lastAppended >= journal.Applied)
            return;

        int common = Math.Min(options.MaxVersion, quorum.FindCommonVersion());
        if (common > version)
            _lastAppended = ingress.Append(now, new LogRecord { Kind = RecordKind.Tick, Client = "", Version = common });
    }
}
