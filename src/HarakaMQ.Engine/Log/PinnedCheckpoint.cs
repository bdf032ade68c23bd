using HarakaMQ.Engine.Log.Checkpoints;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;

namespace HarakaMQ.Engine.Log;

/// <summary>A checkpoint that another member or a backup is copying.</summary>
internal sealed class PinnedCheckpoint(CheckpointNeeds needs, IFile file, string path, Action unpin) : IDisposable
{
    private bool _isDisposed;

    public CheckpointNeeds Needs => needs;

    /// <summary>For a disk job. The file was opened at once, because later checkpoints delete it.</summary>
    /// <exception cref="StorageDamagedException">It fails its checksum.</exception>
    public byte[] Read() => ChecksummedFile.Read(file, path);

    public void Dispose()
    {
        if (_isDisposed)
            return;
        _isDisposed = true;
        file.Dispose();
        unpin();
    }
}
