using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.Records;

/// <summary>A series of a span, from which a later reader can go on.</summary>
/// <param name="Offset">Its distance from the span's first series, in bytes.</param>
/// <param name="Index">The same in series.</param>
/// <param name="Passed">How many messages the selection takes before it.</param>
/// <param name="Commands">How many commands come before it, taken or not.</param>
internal readonly record struct SeriesCursor(int Offset, int Index, int Passed, int Commands);

/// <summary>Takes a span apart into spans of one series each.</summary>
/// <param name="span">The span.</param>
/// <param name="series">The record's bundle from the span's first series on.</param>
/// <param name="buffer">For reading lifetimes.</param>
/// <param name="from">A series that is not past the span's first message.</param>
internal ref struct SeriesReader(MessageSpan span, ReadOnlySpan<byte> series, PackBuffer buffer, SeriesCursor from = default)
{
    private readonly Selection _selection = span.Selection ?? Selection.All;
    private BundleReader _reader = new(series, new Bookmark(from.Offset, Remaining: 0, HasBodies: false));
    private int _index = from.Index;
    private int _passed = from.Passed;
    private int _commands = from.Commands;

    /// <summary>The series that was read last.</summary>
    public SeriesCursor Cursor { get; private set; }

    /// <summary>That series' topic, or the one that dead-lettering gave it. Valid until the buffer is used again.</summary>
    public readonly ReadOnlySpan<char> Topic => span.History is not null ? DeadLetterHistory.Read(span.History)?.RoutingKey
        : EnvelopeView.TryRead(buffer, _reader.Head, out EnvelopeView envelope) ? envelope.RoutingKey
        : default;

    public bool TryRead(out MessageSpan part)
    {
        while (_passed < span.Skip + span.Count && _reader.NextSeries())
        {
            _commands += _reader.Remaining;
            if (!_selection.Takes(_index++))
                continue;

            Cursor = new SeriesCursor(_reader.SeriesOffset, _index - 1, _passed, _commands - _reader.Remaining);
            int skip = Math.Max(0, span.Skip - _passed);
            int count = Math.Min(_reader.Remaining, span.Skip + span.Count - _passed) - skip;
            _passed += _reader.Remaining;
            if (count <= 0)
                continue;

            _reader.Skip(skip);
            int start = _reader.Offset;
            _reader.Skip(count);
            part = span with
            {
                SeriesOffset = span.SeriesOffset + Cursor.Offset,
                Skip = skip,
                Count = count,
                Bytes = _reader.Head.Length + _reader.Offset - start,
                Selection = null,
            };
            if (_selection.HasMixedLifetimes && EnvelopeView.TryRead(buffer, _reader.Head, out EnvelopeView envelope))
                part = part.Expiring(_selection.PublishedAt, envelope);
            return true;
        }

        part = default;
        return false;
    }
}
