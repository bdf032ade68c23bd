using System.Collections.Concurrent;
using HarakaMQ.Storage;

namespace HarakaMQ.UdpTransport.Sockets;

/// <summary>Runs disk jobs on threads of its own, started on demand, so that a starved thread pool cannot delay a sync.</summary>
internal sealed class DiskThreads(string name, Action<IDiskJob, Exception?> finished) : IDisposable
{
    // Enough that a sync of each log and a checkpoint do not queue behind reads. A thread starts only when all others are busy.
    private const int MaxThreads = 12;

    private readonly BlockingCollection<IDiskJob> _jobs = [];
    private readonly List<Thread> _threads = [];
    private int _unfinished;

    public void Start(IDiskJob job)
    {
        if (Interlocked.Increment(ref _unfinished) > _threads.Count && _threads.Count < MaxThreads)
        {
            var thread = new Thread(Work) { IsBackground = true, Name = $"{name} disk" };
            _threads.Add(thread);
            thread.UnsafeStart();
        }

        _jobs.Add(job);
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
        foreach (IDiskJob job in _jobs.GetConsumingEnumerable())
        {
            Exception? failure = null;
            try
            {
                job.Run();
            }
            catch (Exception error)
            {
                failure = error;
            }

            Interlocked.Decrement(ref _unfinished);
            finished(job, failure);
        }
    }
}
