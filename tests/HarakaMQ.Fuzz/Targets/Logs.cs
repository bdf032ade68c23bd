using System.Buffers.Binary;
using HarakaMQ.Client.Core.GuaranteedDelivery;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Fuzz.Harness;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Log;
using HarakaMQ.Storage.Repair;
using HarakaMQ.UdpTransport.Arq;

namespace HarakaMQ.Fuzz.Targets;

/// <summary>Segments, records and marks, on the simulator's disk. The refusal is an <see cref="IOException"/>.</summary>
internal static class Logs
{
    private const string Folder = "log";

    // How a step's bytes go into the folder.
    private const int AsRecord = 0;
    private const int AsTheyAre = 1;
    private const int NextSegment = 2;
    private const int MarkSynced = 3;

    public static Target[] Targets =>
    [
        new("log-segment", input => Target.Tolerates(() => Recover(input)), Folders) { FixedBytes = 2 * 1024 * 1024 },
        new("outbox", input => Target.Tolerates(() => Drain(input)), Folders) { FixedBytes = 2 * 1024 * 1024 },
        new("outbox-repair", input => Target.Tolerates(() => Repair(input)), Folders) { FixedBytes = 16 * 1024 * 1024 },
        new("compacted-segment", input => Target.Tolerates(() => ReadCompacted(input)), () => [Compacted()]),
        new("log-record", input => Target.Tolerates(() => ReadRecord(input)), Records),
        new("mark-file", input => Target.Tolerates(() => ReadMarks(input)), () => [Step.Join(Slot(1), Slot(3), Slot(2))]),
    ];

    private static IEnumerable<byte[]> Folders()
    {
        Step run = new(AsRecord, [0, .. "run-name"u8]);
        Step command = new(AsRecord, [3, 0x91, 1, .. "body"u8]);
        yield return Step.Join(
            run, command, new(MarkSynced, []), new(NextSegment, []), command, new(AsTheyAre, [9, 0, 0, 0, 1, 2, 3, 4, 5]));
        yield return Step.Join(run, new(NextSegment, []), command, run, command, new(MarkSynced, []));
    }

    private static IEnumerable<byte[]> Records() => Enum.GetValues<RecordKind>().Select(byte[] (kind) =>
    [
        .. new LogRecord { Kind = kind, Stamp = 5, Client = "device", Header = new(7, 1, 0), Count = 1 }.WriteHeader(new PackBuffer()),
        .. kind == RecordKind.Bundle ? Commands.Bundle(Commands.Heads().Take(1)) : [],
    ]);

    // The table says that a record of one byte was kept from offset 100.
    private static byte[] Compacted() => Step.Join(
        new(0, [1, 0, 0, 0, 100, 0, 0, 0, 9, 0, 0, 0]),
        new(1, [1, 0, 0, 0, .. BitConverter.GetBytes(LogFormat.Checksum(LogFormat.Position(1, 100), [7])), 7]));

    private static Step Slot(byte generation) =>
        new(0, [FormatVersion.Current, generation, .. new byte[7], .. "positionrun-name1234567\0"u8]);

    private static Disk Lay(byte[] input, string folder)
    {
        var disk = new Disk(new SeededRandom(1));
        long end = 0;
        Begin([]);
        foreach ((int action, byte[] bytes) in Step.Split(input))
        {
            switch (action % 4)
            {
                case AsRecord:
                    Append([.. BitConverter.GetBytes(bytes.Length), .. BitConverter.GetBytes(LogFormat.Checksum(end, bytes)), .. bytes]);
                    break;
                case AsTheyAre:
                    Append(bytes);
                    break;
                case NextSegment:
                    Begin(bytes);
                    break;
                case MarkSynced:
                    using (var mark = new WatermarkFile(disk, Path.Combine(folder, SegmentLog.SyncMarkName)))
                        mark.Write(new Watermark(BinaryPrimitives.TryReadInt64LittleEndian(bytes, out long position) ? position : end));
                    break;
            }
        }

        return disk;

        // The bytes spoil the header, which is then sealed all the same.
        void Begin(byte[] changes)
        {
            byte[] header = new byte[LogFormat.SegmentHeaderBytes];
            LogFormat.WriteSegmentHeader(header, LogFormat.SegmentOf(end) + 1, end);
            for (int index = 0; index < changes.Length; index++)
                header[index % header.Length] ^= changes[index];
            Crc32C.Seal(header);
            end = LogFormat.Position(LogFormat.SegmentOf(end) + 1, 0);
            Append(header);
        }

        void Append(byte[] bytes)
        {
            using IFile file = disk.Open(Path.Combine(folder, LogFormat.FileName(LogFormat.SegmentOf(end))));
            file.Write(LogFormat.OffsetOf(end), bytes);
            end += bytes.Length;
        }
    }

    private static void Recover(byte[] input)
    {
        List<long> recovered = [];
        using var log = SegmentLog.Open(Lay(input, Folder), Folder, new LogOptions(4096), visit: (position, _) => recovered.Add(position));
        List<long> read = [];
        Target.Require(Target.Tolerates(AppendAndRead), "A log that recovered cannot be used.");
        Target.Require(read.SequenceEqual(recovered), "Recovery and reading disagree.");

        void AppendAndRead()
        {
            recovered.Add(log.Append([1]));
            LogReader reader = log.CreateReader(readAheadBytes: 64);
            for (long cursor = LogFormat.FirstPosition; reader.TryReadNext(ref cursor, log.End, out long position, out _);)
                read.Add(position);
        }
    }

    private static void Drain(byte[] input)
    {
        Disk disk = Lay(input, Folder);
        using (var confirmed = new WatermarkFile(disk, Path.Combine(Folder, OutboxStream.ConfirmedName)))
            confirmed.Write(new Watermark(LogFormat.FirstPosition));
        using var stream = new OutboxStream(disk, Folder, run: 7, segmentBytes: 4096);
        stream.Deadlines.Reading = (default, BrokerOffset: 0);
        stream.Save(new Envelope("a").Write(new PackBuffer()), "body"u8);
        for (var lane = new LaneSender(); stream.TrySend(lane, stream.Saved) || RunDiskJob(stream);)
            Target.Require(stream.Sent <= stream.Saved, "It sends more than it has.");
        Target.Require(stream.Sent == stream.Saved, "It holds commands back.");
    }

    private static bool RunDiskJob(OutboxStream stream)
    {
        IDiskJob? job = stream.PollDiskJob() ?? (stream.NeedsSync ? stream.BeginSync() : null);
        job?.RunInline();
        stream.WriteQueued();
        return job is not null;
    }

    private static void Repair(byte[] input)
    {
        Disk disk = Lay(input, Path.Combine(Folder, Outbox.PublishesName));
        var salvage = new OutboxSalvage(new Findings(disk, Folder), () => 7);
        salvage.Check();
        if (!Target.Tolerates(salvage.Repair))
        {
            // Only a forged mark can use up the segments' numbers.
            using var scanner = new LogScanner(disk, Path.Combine(Folder, Outbox.PublishesName));
            Target.Require(LogFormat.SegmentOf(scanner.Synced) > int.MaxValue / 2, "A folder that was checked cannot be repaired.");
            return;
        }

        var after = new Findings(disk, Folder);
        bool isChecked = Target.Tolerates(() => new OutboxSalvage(after, () => 8).Check());
        Target.Require(isChecked && after.Damage.Count == 0, "A folder that was repaired is still damaged.");
    }

    private static void ReadCompacted(byte[] input)
    {
        var disk = new Disk(new SeededRandom(1));
        byte[] header = new byte[LogFormat.SegmentHeaderBytes];
        LogFormat.WriteCompactedHeader(header, 1, LogFormat.Position(1, LogFormat.MaxRecordBytes));
        using (IFile file = disk.Open(Path.Combine(Folder, LogFormat.FileName(1))))
            file.Write(0, [.. header, .. Step.Split(input).SelectMany(SealedIfEven)]);

        using var segments = new SegmentSet(disk, Folder);
        var reader = new LogReader(segments, readAheadBytes: 64);
        foreach (Extent extent in segments.ExtentsOf(segments.Find(1)!))
            reader.Read(LogFormat.Position(1, extent.Offset));
    }

    private static byte[] SealedIfEven(Step step) => step.Action % 2 == 0 ? Counterpart.Sealed(step.Bytes) : step.Bytes;

    private static void ReadRecord(byte[] input)
    {
        long stamp = LogRecord.ReadStamp(new PackBuffer(), input);
        LogRecord record = LogRecord.Read(new PackBuffer(), input);
        Target.Require(record.Stamp == stamp && Enum.IsDefined(record.Stream), "The record has a bad stamp or stream.");
    }

    private static void ReadMarks(byte[] input)
    {
        var disk = new Disk(new SeededRandom(1));
        using (IFile file = disk.Open("mark"))
        {
            foreach ((int slot, Step step) in Step.Split(input).Take(3).Index())
                file.Write(slot * 512, SealedIfEven(step));
        }

        var written = new Watermark(1, 2, 3);
        using (var mark = new WatermarkFile(disk, "mark", rewrite: true))
            mark.Write(written);
        using var reopened = new WatermarkFile(disk, "mark");
        Target.Require(reopened.Value == written, "A mark that was written is not the one that is read.");
        _ = Target.Tolerates(() => ChecksummedFile.Read(disk, "mark"));
    }
}
