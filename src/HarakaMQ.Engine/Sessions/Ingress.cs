using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Storage.Log;

namespace HarakaMQ.Engine.Sessions;

/// <summary>What came of a bundle.</summary>
/// <param name="Outcome">Whether it was logged.</param>
/// <param name="Position">Where.</param>
/// <param name="Cost">The work that it causes beyond what its size shows, counted in declarations.</param>
/// <param name="FullQueue">The queue for which it must wait.</param>
internal readonly record struct Appended(Submission Outcome, long Position = 0, long Cost = 0, IDiskUser? FullQueue = null);

/// <summary>The one way into the logs. What it lets in can be applied by every member, replicated and delivered.</summary>
internal sealed class Ingress(Journal journal, TentativeSubscriptions tentative)
{
    /// <summary>The largest message with the longest head, and their lengths.</summary>
    public const int MaxBundleBytes = Limits.MaxMessageBytes + Command.MaxHeadBytes + 32;

    /// <summary>What a carrier between members must be able to take in one message, beside its own header.</summary>
    public const int MaxRecordBytes = LogFormat.RecordHeaderBytes + LogRecord.MaxHeaderBytes + MaxBundleBytes;

    /// <summary>What a front end must be able to send in one message, beside its own header.</summary>
    public const int MaxDeliveryBytes = MaxBundleBytes + DeadLetterHistory.MaxBytes;

    /// <summary>Asserts, when it is compiled, that the log takes the largest record: a negative number is no uint.</summary>
    public const uint SpareLogBytes = LogFormat.MaxRecordBytes - MaxRecordBytes;

    // Far beyond any run, and far from an overflow.
    private const long MaxCommandNumber = long.MaxValue / 4;

    private readonly CommandFilter _filter = new();
    private readonly PackBuffer _buffer = new();

    /// <summary>The number of commands in an untrusted bundle, or zero if it or its header is malformed.</summary>
    public static long CountCommands(in BundleHeader header, ReadOnlySpan<byte> bundle)
    {
        long count = BundleReader.CountCommands(bundle);
        bool isNumbered = header.Confirmed >= 0 && header.First > header.Confirmed && header.First < MaxCommandNumber;
        return isNumbered && header.First + count - 1 - header.Confirmed <= BundleHeader.MaxUnconfirmed ? count : 0;
    }

    /// <summary>Logs a client's bundle, with a refusal in place of each command that is unfit or that its key does not allow.</summary>
    /// <param name="now">The time.</param>
    /// <param name="record">A bundle that passed <see cref="CountCommands"/>.</param>
    /// <param name="permissions">Null where everything is allowed.</param>
    /// <param name="shares">Holds it back if it is for a queue past its share.</param>
    /// <param name="isRaiseDue">Holds it back if it needs the version that the cluster is about to have.</param>
    public Appended AppendBundle(Instant now, in LogRecord record, Permissions? permissions, QueueShares shares, bool isRaiseDue)
    {
        ReadOnlySpan<byte> fit = _filter.Pass(record.Stream, record.Bundle, permissions, journal.Version, out long cost);
        Invariant.Assert(!Invariant.AreChecked || BundleReader.CountCommands(fit) == record.Count, "A refused command keeps its number.");
        if (fit.Length > MaxBundleBytes)
            return new Appended(Submission.Malformed);
        if (isRaiseDue && _filter.NeedsVersion2)
            return new Appended(Submission.Later);
        if (record.Stream == StreamKind.Publishes && shares.FindFull(fit, record.Client) is { } full)
            return new Appended(Submission.Later, FullQueue: full);

        LogRecord filtered = record with { Bundle = fit, Timebase = _filter.NeedsVersion2 ? journal.Clock.Timebase : 0 };
        long position = journal.Append(now, filtered);
        if (!tentative.IsEmpty)
            tentative.Show(new LogPosition(journal.Self, position), filtered);
        return new Appended(Submission.Accepted, position, cost);
    }

    /// <summary>Logs a record that the broker itself made. It has been applied when <see cref="Journal.Applied"/> is past it.</summary>
    public long Append(Instant now, in LogRecord record)
    {
        Invariant.Assert(record.Kind != RecordKind.Bundle, "A client's commands are filtered before they are logged.");
        Invariant.Assert(journal.Version.Knows(record.Kind), "No record is logged that a member may not know.");
        return journal.Append(now, record);
    }

    /// <summary>Appends the next record of another member's log. That member's ingress has checked it.</summary>
    public void AppendCopy(MemberLog copy, ReadOnlySpan<byte> payload)
    {
        long position = copy.Log.Append(default, payload);
        if (!tentative.IsEmpty)
            tentative.Show(new LogPosition(copy.Origin, position), LogRecord.Read(_buffer, payload));
    }
}
