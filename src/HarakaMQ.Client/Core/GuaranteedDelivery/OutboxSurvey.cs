using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Folders;
using HarakaMQ.Storage.Log;
using HarakaMQ.Storage.Repair;

namespace HarakaMQ.Client.Core.GuaranteedDelivery;

/// <summary>What an outbox that is not open has left to send.</summary>
/// <param name="Messages">Unconfirmed and refused ones.</param>
/// <param name="ControlCommands">Acks and declarations.</param>
internal readonly record struct OutboxSurvey(long Messages, long ControlCommands)
{
    /// <summary>Changes nothing in the folder.</summary>
    /// <exception cref="IOException">It is damaged, or of a newer version.</exception>
    public static OutboxSurvey Take(IFileSystem files, string directory)
    {
        FolderFormat.Check(files, directory, Outbox.Contents);
        return new OutboxSurvey(
            Count(Outbox.PublishesName) + RefusedMessages.PathsIn(files, directory).Sum(it => RefusedBatch.Read(files, it).Commands.Count),
            Count(Outbox.ControlName));

        long Count(string stream)
        {
            long commands = 0;
            long confirmed = WatermarkFile.Peek(files, Path.Combine(directory, stream, OutboxStream.ConfirmedName)).Position;
            using var scanner = new LogScanner(files, Path.Combine(directory, stream));
            scanner.Replay(
                Math.Max(confirmed, LogFormat.FirstPosition), (_, record) => commands += OutboxRecord.IsCommand(record) ? 1 : 0,
                gap => throw new IOException(gap.ToString()));
            return commands;
        }
    }
}
