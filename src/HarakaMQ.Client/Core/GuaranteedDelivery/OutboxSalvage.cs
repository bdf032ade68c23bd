using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Log;
using HarakaMQ.Storage.Repair;

namespace HarakaMQ.Client.Core.GuaranteedDelivery;

/// <summary>
/// Checks a client's folder, and copies a damaged stream's whole commands to the end of its log. Nothing says how many a gap held, so
/// those after one go on as a new run: under their old numbers the broker might take them for repeats.
/// </summary>
internal sealed class OutboxSalvage(Findings findings, RandomSource random)
{
    private static readonly string[] Streams = [Outbox.ControlName, Outbox.PublishesName];

    private readonly List<string> _damaged = [];

    private string IdentityPath => Path.Combine(findings.Directory, Outbox.IdentityName);

    public void Check()
    {
        findings.ReadChecksummed(IdentityPath);
        if (findings.IsDamaged(IdentityPath))
            findings.Repeats.Add("What was sent and not confirmed, unless the client is given the same id again.");
        foreach (string stream in Streams)
        {
            using var survey = new LogScanner(findings.Files, Path.Combine(findings.Directory, stream));
            int before = findings.Damage.Count;
            if (WatermarkFile.Peek(findings.Files, MarkPath(stream)).Position == 0 && survey.Numbers is not []
                && survey.Synced > LogFormat.FirstPosition)
            {
                findings.Add(MarkPath(stream), $"'{MarkPath(stream)}' is damaged or missing.");
                findings.Repeats.Add($"Any command in '{stream}' that had been confirmed already.");
            }

            Copy(stream, survey, target: null);
            if (findings.Damage.Count == before)
                continue;
            _damaged.Add(stream);
            findings.Kept.UnionWith([MarkPath(stream), Path.Combine(findings.Directory, stream, SegmentLog.SyncMarkName)]);
        }
    }

    public void Repair()
    {
        RepairJournal.Run(findings, [.. _damaged], () => _damaged.ForEach(Rewrite));
        if (findings.IsDamaged(IdentityPath))
            findings.Files.Delete(IdentityPath);
        findings.Files.SyncDirectory(findings.Directory);
    }

    // The old segments are deleted when the client next opens the folder.
    private void Rewrite(string stream)
    {
        string path = Path.Combine(findings.Directory, stream);
        using var survey = new LogScanner(findings.Files, path);
        using SegmentLog log = SegmentLog.Open(findings.Files, path, new LogOptions(Outbox.DefaultSegmentBytes), survey.Beyond);
        Copy(stream, survey, log);
        log.SyncNow();
        using var confirmed = new WatermarkFile(findings.Files, MarkPath(stream));
        confirmed.Write(ReadMark(stream) with { Position = survey.Beyond });
        confirmed.Freeze();
        confirmed.Sync();
        findings.Files.SyncDirectory(path);
    }

    private string MarkPath(string stream) => Path.Combine(findings.Directory, stream, OutboxStream.ConfirmedName);

    private Watermark ReadMark(string stream)
    {
        Watermark mark = WatermarkFile.Peek(findings.Files, MarkPath(stream));
        return mark with { Position = Math.Max(mark.Position, LogFormat.FirstPosition) };
    }

    private void Copy(string stream, LogScanner survey, SegmentLog? target)
    {
        (long kept, long renumbered, long acks, bool isAfterGap) = (0, 0, 0, false);
        List<string> losses = [];
        survey.Replay(ReadMark(stream).Position, Keep, Lose);
        if (target is not null)
            return;

        findings.Losses.AddRange(losses);
        if (renumbered > 0)
            findings.Repeats.Add($"Those of the {renumbered} later command(s) in '{stream}' that had been sent already.");
        if (acks > 0)
            findings.Repeats.Add($"The deliveries that {acks} later ack(s) were for.");

        void Keep(long position, ReadOnlySpan<byte> record)
        {
            var reader = new WireReader(record);
            long headLength = reader.ReadVarint() - 1;
            isAfterGap &= headLength >= 0;

            // An ack names its message by its own number.
            if (isAfterGap && Command.KindOf(reader.ReadBytes(headLength)) is CommandKind.Ack or CommandKind.Nack)
            {
                acks++;
                return;
            }

            (kept, renumbered) = (kept + (headLength >= 0 ? 1 : 0), renumbered + (isAfterGap ? 1 : 0));
            target?.Append(record);
        }

        void Lose(Gap gap)
        {
            findings.Add(gap);
            if (LogFormat.OffsetOf(gap.Position) == 0)
                return;

            string what = stream == Outbox.PublishesName ? "message(s)" : "ack(s) or declaration(s)";
            losses.Add(
                $"The {what} in {gap.Bytes?.ToString(null, null) ?? "an unknown number of"} bytes after the first {kept} unconfirmed.");
            isAfterGap = true;
            if (target is not null)
                target.Append(OutboxRecord.WriteRunStart(new byte[OutboxRecord.RunStartBytes], random()));
        }
    }
}
