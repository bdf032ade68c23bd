namespace HarakaMQ.Storage;

/// <summary>Slow disk work that single-threaded logic hands to its shell, so that it never waits for a disk itself.</summary>
internal interface IDiskJob
{
    /// <summary>Runs on any thread while the owner carries on. A failure is final for the owner.</summary>
    void Run();

    /// <summary>Runs as the owner, after <see cref="Run"/> succeeded.</summary>
    void Complete();
}
