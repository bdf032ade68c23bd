using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;

namespace HarakaMQ.Client.Core.GuaranteedDelivery;

/// <summary>The file in which a client remembers its cluster's members. It is only a hint, so trouble with it is no error.</summary>
internal sealed class BrokersFile(IFileSystem files, string path)
{
    private byte[]? _unsaved;
    private bool _isSaving;

    /// <summary>Reads the file on this thread, as when the outbox is opened.</summary>
    public byte[] Read()
    {
        try
        {
            return ChecksummedFile.Read(files, path) ?? [];
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException)
        {
            return [];
        }
    }

    /// <summary>Has a disk job replace the file's content.</summary>
    public void Save(byte[] content) => _unsaved = content;

    public IDiskJob? PollDiskJob()
    {
        if (_isSaving || _unsaved is not { } content)
            return null;

        _isSaving = true;
        _unsaved = null;
        return new SaveJob(this, files, path, content);
    }

    private sealed class SaveJob(BrokersFile owner, IFileSystem files, string path, byte[] content) : IDiskJob
    {
        public void Run()
        {
            try
            {
                ChecksummedFile.Write(files, path, content);
            }
            catch (Exception error) when (error is IOException or UnauthorizedAccessException)
            {
                // The cluster announces its members again to the next run.
            }
        }

        public void Complete() => owner._isSaving = false;
    }
}
