using HarakaMQ.Protocol.Commands;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Log;
using HarakaMQ.Storage.Repair;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.GuaranteedDelivery;
using HarakaMQ.UdpTransport.Packets;

namespace HarakaMQ.Client.Hosting;

/// <summary>
/// Checks a client's folder, and copies a damaged stream's whole commands to the end of its log. Nothing says how many a gap held, so
/// those after one go on as a new run: under their old numbers the broker might take them for repeats.
/// </summary>
internal sealed class OutboxSalvage(Findings findings, RandomSource random)
{
    private static readonly string[] Streams = [Outbox.ControlName, Outbox.PublishesName];

    private string IdentityPath => Path.Combine(findings.Directory, Outbox.IdentityName);

    public void Check()
    {
        findings.ReadSealed(IdentityPath);
        if (findings.IsDamaged(IdentityPath))
            findings.Losses.Add("The client's id. Give it the same again, or what was sent and not confirmed may arrive twice.");
        foreach (string stream in Streams)
        {
            using var survey = new LogSurvey(findings.Files, Path.Combine(findings.Directory, stream));
            Copy(stream, survey, target: null);
        }
    }

    public void Repair()
    {
        string[] marks = [OutboxStream.ConfirmedName, SegmentLog.SyncMarkName];
        findings.KeepOriginals(Streams.SelectMany(stream => marks.Select(mark => Path.Combine(findings.Directory, stream, mark))));
        foreach (string stream in Streams)
        {
            string path = Path.Combine(findings.Directory, stream);
            using var survey = new LogSurvey(findings.Files, path);
            bool isDamaged = false;
            survey.Replay(ReadMark(stream).Position, (_, _) => { }, _ => isDamaged = true);
            if (!isDamaged)
                continue;

            using SegmentLog log = SegmentLog.Open(findings.Files, path, new LogOptions(Outbox.DefaultSegmentBytes), survey.Beyond);
            Copy(stream, survey, log);
            log.SyncNow();
            using var confirmed = new MarkFile(findings.Files, Path.Combine(path, OutboxStream.ConfirmedName));
            confirmed.Write(ReadMark(stream) with { Position = survey.Beyond });
            confirmed.Freeze();
            confirmed.Sync();
            log.DeleteBefore(survey.Beyond);
        }

        if (findings.IsDamaged(IdentityPath))
            findings.Files.Delete(IdentityPath);
        findings.Files.SyncDirectory(findings.Directory);
    }

    private Mark ReadMark(string stream)
    {
        Mark mark = MarkFile.Peek(findings.Files, Path.Combine(findings.Directory, stream, OutboxStream.ConfirmedName));
        return mark with { Position = Math.Max(mark.Position, LogFormat.FirstPosition) };
    }

    private void Copy(string stream, LogSurvey survey, SegmentLog? target)
    {
        (long kept, long renumbered, long acks, bool isAfterGap) = (0, 0, 0, false);
        List<string> losses = [];
        survey.Replay(ReadMark(stream).Position, Keep, Lose);
        if (target is not null)
            return;

        findings.Losses.AddRange(losses);
        if (renumbered > 0)
        {
            findings.Losses.Add(
                $"Nothing else of '{stream}', but any of {renumbered} later command(s) that was already sent may arrive twice.");
        }

        if (acks > 0)
            findings.Losses.Add($"{acks} later ack(s). Those messages may be delivered again.");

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
                OutboxStream.StartRun(target, random());
        }
    }
}
