using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Protocol.Bundles;

namespace HarakaMQ.Engine.Sessions;

/// <summary>Messages for one consumer that are neighbours in their queue, from one record. Valid until the feed is used again.</summary>
/// <param name="bundle">The record's bundle.</param>
/// <param name="messages">A reader of that, at the first of them.</param>
/// <param name="series">The place of its series in the span's selection.</param>
/// <param name="starts">The series from the span's first on, if it passes any over.</param>
/// <param name="start">Where the bundle is in the record.</param>
internal ref struct DeliveryBatch(ReadOnlySpan<byte> bundle, BundleReader messages, int series, ReadOnlySpan<SeriesStart> starts, int start)
{
    private readonly ReadOnlySpan<byte> _bundle = bundle;
    private readonly ReadOnlySpan<SeriesStart> _starts = starts;
    private BundleReader _messages = messages;
    private int _series = series;

    /// <summary>The id that the client gave the consumer.</summary>
    public long Consumer { get; init; }

    /// <summary>The queue's id. Zero, with no messages, says that the consumer has ended.</summary>
    public long Queue { get; init; }

    /// <summary>The first message's place in the queue, which an ack names.</summary>
    public long Offset { get; init; }

    /// <summary>The first message's place among all that the consumer was given.</summary>
    public long Sequence { get; init; }

    /// <summary>How often these have been given out, this time included.</summary>
    public int DeliveryCount { get; init; }

    /// <summary>Its expiry holds for each of them.</summary>
    public MessageSpan Span { get; init; }

    /// <summary>The publisher's scoped name.</summary>
    public ReadOnlySpan<char> Publisher { get; init; }

    public ulong Run { get; init; }

    /// <summary>When a broker took them, in milliseconds.</summary>
    public long Date { get; init; }

    /// <summary>The other brokers that they have passed, if any.</summary>
    public ulong[]? Path { get; init; }

    /// <summary>The place in its run of the message that was read last. See <c>MessageNumbers</c>.</summary>
    public long Number { get; set; }

    /// <summary>Where in the record the body that was read last ends.</summary>
    public readonly int BodyEnd => start + _messages.Offset;

    /// <summary>Reads the next of the span's messages, and returns its body.</summary>
    public ReadOnlySpan<byte> Next(out ReadOnlySpan<byte> head)
    {
        if (_messages.Remaining == 0)
            NextSeries();
        Number++;
        head = _messages.Head;
        return _messages.NextBody();
    }

    private void NextSeries()
    {
        int following = _series + 1;
        _series = Span.Selection!.FirstFrom(following);
        if (_series > following)
        {
            Number += _starts[_series].Commands - _starts[following].Commands;
            _messages = new BundleReader(_bundle, new Bookmark(_starts[_series].Offset, Remaining: 0, HasBodies: false));
        }

        _messages.NextSeries();
    }
}
