using System.Buffers;
using HarakaMQ.Primitives;

namespace HarakaMQ.Broker.FrontEnds.Streams;

/// <summary>The bytes that wait for a client to read them. A large body is added a piece at a time, and answers wait behind it.</summary>
internal abstract class StreamOutput
{
    // Past this, the client's packets are not read until it has read their answers.
    private const int MaxUnsentAnswerBytes = 32 * 1024;

    private readonly SlidingBuffer _buffer = new();
    private ArrayBufferWriter<byte>? _behindBody;
    private int _unsentAnswerBytes;
    private long _answersEnd;

    public long BufferedBytes => _buffer.End - _buffer.Start;

    /// <summary>How much has been taken in all.</summary>
    public long TakenBytes => _buffer.Start;

    /// <summary>How much of the last message's body is still to come.</summary>
    public int BodyBytesDue { get; protected set; }

    public bool HasRoomForAnswers => _unsentAnswerBytes < MaxUnsentAnswerBytes;

    public int Take(Span<byte> destination)
    {
        int count = (int)Math.Min(BufferedBytes, destination.Length);
        _buffer.Slice(_buffer.Start, count).CopyTo(destination);
        _buffer.ReleaseTo(_buffer.Start + count);
        _unsentAnswerBytes = _buffer.Start >= _answersEnd ? 0 : _unsentAnswerBytes;
        return count;
    }

    protected Span<byte> Extend(int length)
    {
        _buffer.ExtendTo(_buffer.End + length);
        return _buffer.Slice(_buffer.End - length, length);
    }

    protected Span<byte> ExtendAnswers(int length)
    {
        Span<byte> room = BodyBytesDue == 0 ? Extend(length) : (_behindBody ??= new()).GetSpan(length)[..length];
        _behindBody?.Advance(length);
        _unsentAnswerBytes += length;
        _answersEnd = _buffer.End + BodyBytesDue + (_behindBody?.WrittenCount ?? 0);
        return room;
    }

    /// <summary>Call when a piece of the body has been added.</summary>
    protected void EndPiece(int length)
    {
        BodyBytesDue -= length;
        if (BodyBytesDue > 0 || _behindBody is null)
            return;

        _behindBody.WrittenSpan.CopyTo(Extend(_behindBody.WrittenCount));
        _behindBody = null;
    }
}
