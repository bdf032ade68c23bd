using System.Buffers;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using MessagePack;

namespace HarakaMQ.Client.Core.GuaranteedDelivery;

/// <summary>One checksummed file of refused commands.</summary>
/// <param name="KeyId">The access key under which they were refused.</param>
/// <param name="Reason">The broker's words for the last of them.</param>
/// <param name="Run">The run as which they are sent again. Each version of the file has a new one.</param>
/// <param name="Kept">For the latest runs, the last number that is in this file or an earlier one.</param>
/// <param name="Commands">Each an <see cref="OutboxRecord"/>.</param>
internal sealed record RefusedBatch(ulong KeyId, string Reason, ulong Run, List<RunCount> Kept, List<byte[]> Commands)
{
    /// <exception cref="StorageDamagedException">The file is damaged or gone.</exception>
    public static RefusedBatch Read(IFileSystem files, string path)
    {
        var reader = new MessagePackReader(ChecksummedFile.Read(files, path) ?? []);
        try
        {
            var batch = new RefusedBatch(reader.ReadUInt64(), reader.ReadString() ?? "", reader.ReadUInt64(), [], []);
            while (!reader.TryReadNil())
                batch.Kept.Add(new RunCount(reader.ReadUInt64(), reader.ReadInt64()));
            while (!reader.End)
                batch.Commands.Add(reader.ReadBytes()?.ToArray() ?? []);
            if (batch.Commands.TrueForAll(record => record.Length > 0 && OutboxRecord.IsCommand(record)))
                return batch;
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            // Reported below.
        }

        throw new StorageDamagedException(path, 0, "it holds no refused messages");
    }

    public void Write(IFileSystem files, string path)
    {
        var bytes = new ArrayBufferWriter<byte>();
        var writer = new MessagePackWriter(bytes);
        writer.Write(KeyId);
        writer.Write(Reason);
        writer.Write(Run);
        foreach ((ulong run, long number) in Kept)
        {
            writer.Write(run);
            writer.Write(number);
        }

        writer.WriteNil();
        foreach (byte[] record in Commands)
            writer.Write(record);
        writer.Flush();
        ChecksummedFile.Write(files, path, bytes.WrittenSpan);
    }
}
