using System.Collections.Concurrent;
using System.Runtime.CompilerServices;
using HarakaMQ.Storage;

namespace HarakaMQ.UdpTransport.Sockets;

/// <summary>Runs disk jobs on threads that are started on demand.</summary>
internal sealed class DiskThreads(string name) : IDisposable
{
    // Enough that a sync of each log and a checkpoint do not queue behind reads. A thread starts only when all others are busy.
    private const int MaxThreads = 12;

    private readonly BlockingCollection<(IDiskJob Job, Action<IDiskJob, Exception?> Finished)> _jobs = [];
    private readonly List<Thread> _threads = [];
    private int _unfinished;

    public void Start(IDiskJob job, Action<IDiskJob, Exception?> finished)
    {
        lock (_threads)
        {
            if (Interlocked.Increment(ref _unfinished) > _threads.Count && _threads.Count < MaxThreads)
            {
                var thread = new Thread(Work) { IsBackground = true, Name = $"{name} disk" };
                _threads.Add(thread);
                thread.UnsafeStart();
            }
        }

        _jobs.Add((job, finished));
    }

    /// <summary>Waits for the jobs that were started.</summary>
    public void Dispose()
    {
        _jobs.CompleteAdding();
        _threads.ForEach(thread => thread.Join());
        _jobs.Dispose();
    }

    private void Work()
    {
        while (TryRunNext())
        {
        }
    }

    // Not inlined, so that an idle thread keeps no closed connection alive through its last job.
    [MethodImpl(MethodImplOptions.NoInlining)]
    private bool TryRunNext()
    {
        if (!_jobs.TryTake(out (IDiskJob Job, Action<IDiskJob, Exception?> Finished) next, Timeout.Infinite))
            return false;

        Exception? failure = null;
        try
        {
            next.Job.Run();
        }
        catch (Exception error)
        {
            failure = error;
        }

        Interlocked.Decrement(ref _unfinished);
        next.Finished(next.Job, failure);
        return true;
    }
}
