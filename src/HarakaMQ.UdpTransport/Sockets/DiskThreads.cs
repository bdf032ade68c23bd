using System.Runtime.CompilerServices;
using HarakaMQ.Storage;

namespace HarakaMQ.UdpTransport.Sockets;

/// <summary>Runs disk jobs on threads that are started on demand.</summary>
internal sealed class DiskThreads : IDisposable
{
    // Enough that a sync of each log and a checkpoint do not queue behind reads. A thread starts only when all others are busy.
    private const int UsualThreads = 12;

    // More are started while no job ends, so that connections on a stalled disk do not hold up those on another.
    private const int MaxThreads = 256;
    private static readonly TimeSpan StallTime = TimeSpan.FromMilliseconds(100);

    // Not a BlockingCollection, whose takers spin: on few cores they would hold up the threads that have work.
    private readonly Queue<(IDiskJob Job, Action<IDiskJob, Exception?> Finished)> _jobs = new();
    private readonly List<Thread> _threads = [];
    private readonly string _name;
    private readonly TimerThread.Alarm _stallCheck;
    private int _unfinished;
    private bool _isStopped;
    private volatile bool _hasProgressed;

    public DiskThreads(string name, TimerThread timer) => (_name, _stallCheck) = (name, timer.Add(CheckForStall));

    public void Start(IDiskJob job, Action<IDiskJob, Exception?> finished)
    {
        Interlocked.Increment(ref _unfinished);
        AddThreads(UsualThreads);
        lock (_jobs)
        {
            _jobs.Enqueue((job, finished));
            Monitor.Pulse(_jobs);
        }
    }

    /// <summary>Waits for the jobs that were started.</summary>
    public void Dispose()
    {
        lock (_jobs)
        {
            _isStopped = true;
            Monitor.PulseAll(_jobs);
        }

        lock (_threads)
            _threads.ForEach(thread => thread.Join());
    }

    private void CheckForStall()
    {
        AddThreads(_hasProgressed ? UsualThreads : MaxThreads);
        _hasProgressed = false;
    }

    private void AddThreads(int limit)
    {
        lock (_threads)
        {
            while (_threads.Count < Math.Min(limit, Volatile.Read(ref _unfinished)))
            {
                _threads.Add(new Thread(Work) { IsBackground = true, Name = $"{_name} disk" });
                _threads[^1].UnsafeStart();
            }

            if (_threads.Count < Volatile.Read(ref _unfinished))
                _stallCheck.RingWithin(StallTime);
        }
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
        (IDiskJob Job, Action<IDiskJob, Exception?> Finished) next;
        lock (_jobs)
        {
            while (!_jobs.TryDequeue(out next))
            {
                if (_isStopped)
                    return false;
                Monitor.Wait(_jobs);
            }
        }

        Exception? failure = null;
        try
        {
            next.Job.Run();
        }
        catch (Exception error)
        {
            failure = error;
        }

        _hasProgressed = true;
        Interlocked.Decrement(ref _unfinished);
        next.Finished(next.Job, failure);
        return true;
    }
}
