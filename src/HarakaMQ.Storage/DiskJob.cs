namespace HarakaMQ.Storage;

/// <summary>A disk job that needs no type of its own.</summary>
internal sealed class DiskJob(Action run, Action complete) : IDiskJob
{
    public void Run() => run();

    public void Complete() => complete();
}

internal static class DiskJobs
{
    /// <summary>Does a job on this thread, as at a start or a stop.</summary>
    public static void RunInline(this IDiskJob job)
    {
        job.Run();
        job.Complete();
    }
}
