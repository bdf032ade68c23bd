using HarakaMQ.Broker.Management.Admin;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Storage;

namespace HarakaMQ.Broker.Backup;

/// <summary>The backups that operators are taking of this broker.</summary>
internal sealed class Backups(Journal journal, Ingress ingress, Checkpointer checkpointer) : IDisposable
{
    // One more than is useful, since the session of a backup that was killed lasts a while.
    private const int MaxAtOnce = 2;

    private readonly List<BackupOperation> _running = [];

    public IAdminOperation Begin(Action wake)
    {
        var backup = new BackupOperation(journal, ingress, checkpointer, wake);
        if (_running.Count < MaxAtOnce)
            _running.Add(backup);
        else
            backup.Fail($"{MaxAtOnce} backups are under way already. Try again in a minute");
        return backup;
    }

    public void Advance(Instant now)
    {
        foreach (BackupOperation backup in _running)
            backup.Advance(now);
        _running.RemoveAll(static backup => backup.HasEnded);
    }

    public IDiskJob? PollDiskJob()
    {
        foreach (BackupOperation backup in _running)
        {
            if (backup.PollRead() is { } read)
                return read;
        }

        return null;
    }

    public void Dispose() => _running.ForEach(backup => backup.End());
}
