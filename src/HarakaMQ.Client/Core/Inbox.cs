using HarakaMQ.Protocol;
using HarakaMQ.UdpTransport.Bundling;

namespace HarakaMQ.Client.Core;

/// <summary>A message, and what its ack must name.</summary>
internal readonly record struct Delivered(Message Message, long Queue, long Offset);

/// <summary>One subscription's messages that have arrived and wait for its handler. The broker's credit bounds them.</summary>
internal sealed class Inbox(long consumer, string filter)
{
    private readonly Queue<Batch> _batches = new();
    private readonly PackBuffer _buffer = new();
    private long _queue;
    private long _nextOffset;

    // The batch being read. It belongs to the reader alone, so reading needs no lock.
    private Batch _current = new([], 0, 0, 0, false);
    private Bookmark _bookmark;
    private long _offset;
    private byte[] _head = [];
    private string _topic = "";

    public long Consumer { get; } = consumer;

    public string Filter { get; } = filter;

    /// <summary>Keeps what is new in a delivery. False if all of it had come before, as after a reconnect.</summary>
    public bool Add(DeliveryHeader header, ReadOnlySpan<byte> bundle, long count)
    {
        if (header.Queue != _queue)
            (_queue, _nextOffset) = (header.Queue, 0);
        if (header.Offset + count <= _nextOffset)
            return false;

        _batches.Enqueue(new Batch(bundle.ToArray(), header.Queue, header.Offset, _nextOffset, header.DeliveryCount > 1));
        _nextOffset = header.Offset + count;
        return true;
    }

    /// <summary>A broker that lost its state may give old offsets to new messages.</summary>
    public void ForgetOffsets() => _queue = 0;

    /// <summary>Moves the reader on to the next batch, once <see cref="TryRead"/> has finished the last.</summary>
    public bool TryNextBatch()
    {
        if (!_batches.TryDequeue(out Batch next))
        {
            (_current, _bookmark) = (_current with { Bundle = [] }, default);
            return false;
        }

        (_current, _bookmark, _offset) = (next, default, next.Offset);
        return true;
    }

    /// <summary>Reads the next message of the current batch. The one method that may be called outside the endpoint's thread.</summary>
    public bool TryRead(out Delivered delivered)
    {
        var reader = new BundleReader(_current.Bundle, _bookmark);
        while (reader.Remaining > 0 || NextSeries(ref reader))
        {
            int length = reader.NextBody().Length;
            if (_offset++ < _current.FirstNew)
                continue;

            _bookmark = reader.Bookmark;
            var message = new Message(_topic, _current.Bundle.AsMemory(reader.Offset - length, length), _current.Redelivered);
            delivered = new Delivered(message, _current.Queue, _offset - 1);
            return true;
        }

        delivered = default;
        return false;
    }

    private bool NextSeries(ref BundleReader reader)
    {
        if (!reader.NextSeries())
            return false;

        if (!reader.Head.SequenceEqual(_head))
            (_head, _topic) = (reader.Head.ToArray(), Command.Read(_buffer, reader.Head).Name.ToString());
        return true;
    }

    private readonly record struct Batch(byte[] Bundle, long Queue, long Offset, long FirstNew, bool Redelivered);
}
