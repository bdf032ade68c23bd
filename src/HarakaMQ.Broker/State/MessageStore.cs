using HarakaMQ.Broker.Queues;
using HarakaMQ.Protocol;
using HarakaMQ.Storage.Log;
using HarakaMQ.UdpTransport.Bundling;

namespace HarakaMQ.Broker.State;

/// <summary>Reads the messages that a span refers to out of the log.</summary>
internal sealed class MessageStore(SegmentLog log)
{
    private readonly LogReader _reader = log.CreateReader(readAheadBytes: 16 * 1024);
    private readonly PackBuffer _buffer = new();

    /// <summary>A reader at the span's first message, valid until the next call.</summary>
    public BundleReader Open(MessageSpan span)
    {
        var reader = new BundleReader(LogRecord.Read(_buffer, _reader.Read(span.Position)).Bundle[span.SeriesOffset..]);
        reader.NextSeries();
        reader.Skip(span.Skip);
        return reader;
    }

    /// <summary>The bytes from a span's series to the end of its record, and where in the payload they start.</summary>
    public ReadOnlySpan<byte> OpenSeries(MessageSpan span, out int start)
    {
        ReadOnlySpan<byte> payload = _reader.Read(span.Position);
        ReadOnlySpan<byte> series = LogRecord.Read(_buffer, payload).Bundle[span.SeriesOffset..];
        start = payload.Length - series.Length;
        return series;
    }

    public bool TryReadPart(long position, int start, Span<byte> destination) => _reader.TryReadPart(position, start, destination);

    /// <summary>Lets go of a buffer that a large message made grow.</summary>
    public void Trim() => _reader.Trim();
}
