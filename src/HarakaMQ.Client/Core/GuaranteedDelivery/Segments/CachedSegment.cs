using HarakaMQ.Storage.Files;

namespace HarakaMQ.Client.Core.GuaranteedDelivery.Segments;

/// <summary>
/// The log's handle on one segment file. It stays valid while <see cref="SegmentCache"/> maps and unmaps the file behind it.
/// </summary>
/// <param name="released">Is told when the log is done with the handle.</param>
internal sealed class CachedSegment(Action<CachedSegment> released) : IFile
{
    /// <summary>Null while the file is closed.</summary>
    public IFile? File { get; set; }

    /// <summary>Whether the log still appends to the file or has yet to sync it, so that it must stay mapped.</summary>
    public bool IsPinned { get; set; }

    public long Length => Open.Length;

    private IFile Open => File ?? throw new InvalidOperationException("A segment of the outbox was used before it was loaded.");

    public int Read(long offset, Span<byte> destination) => Open.Read(offset, destination);

    public void Write(long offset, ReadOnlySpan<byte> source) => Open.Write(offset, source);

    public void Truncate(long length) => Open.Truncate(length);

    public void Sync() => Open.Sync();

    public void Dispose() => released(this);
}
