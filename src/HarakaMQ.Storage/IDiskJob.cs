namespace HarakaMQ.Storage;

/// <summary>Slow disk work that single-threaded logic hands to a worker thread, so that it never waits for a disk itself.</summary>
internal interface IDiskJob
{
    /// <summary>Does the I/O, on any thread, while the job's owner carries on. An exception stops the owner.</summary>
    void Run();

    /// <summary>Applies the result, under the owner's lock, after <see cref="Run"/> has succeeded.</summary>
    void Complete();
}
