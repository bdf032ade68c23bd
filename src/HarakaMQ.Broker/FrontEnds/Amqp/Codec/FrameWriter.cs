using System.Buffers.Binary;
using System.Text;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.FrontEnds.Amqp.Codec;

/// <summary>Puts frames together in a buffer that is used again. Each call returns the writer, so that fields read in a row.</summary>
internal sealed class FrameWriter
{
    public const ushort BasicClass = 60;

    private byte[] _bytes = new byte[1024];
    private int _frameStart;

    /// <summary>Setting it takes back what was written since.</summary>
    public int Length { get; set; }

    public ReadOnlySpan<byte> Written => _bytes.AsSpan(0, Length);

    /// <summary>Starts afresh, with a method frame.</summary>
    public FrameWriter Begin(ushort channel, Method method)
    {
        Length = 0;
        return BeginFrame(FrameType.Method, channel).Long((uint)method);
    }

    /// <summary>Ends the method frame, and starts its content header. The property flags come next.</summary>
    public FrameWriter BeginContent(ushort channel, int bodyBytes)
    {
        End();
        return BeginFrame(FrameType.ContentHeader, channel).Short(BasicClass).Short(0).LongLong((ulong)bodyBytes);
    }

    /// <summary>Ends the frame, and gives all since <see cref="Begin"/>.</summary>
    public ReadOnlySpan<byte> End()
    {
        EndLength(_frameStart + FrameHeader.Bytes);
        return Octet(FrameHeader.EndMark).Written;
    }

    public FrameWriter Octet(int value) => Bytes([(byte)value]);

    public FrameWriter Flag(bool value) => Octet(value ? 1 : 0);

    public FrameWriter Short(int value)
    {
        BinaryPrimitives.WriteUInt16BigEndian(Extend(sizeof(ushort)), (ushort)value);
        return this;
    }

    public FrameWriter Long(uint value)
    {
        BinaryPrimitives.WriteUInt32BigEndian(Extend(sizeof(uint)), value);
        return this;
    }

    public FrameWriter Count(long value) => Long(uint.CreateSaturating(value));

    public FrameWriter LongLong(ulong value)
    {
        BinaryPrimitives.WriteUInt64BigEndian(Extend(sizeof(ulong)), value);
        return this;
    }

    public FrameWriter Bytes(ReadOnlySpan<byte> bytes)
    {
        bytes.CopyTo(Extend(bytes.Length));
        return this;
    }

    public FrameWriter ShortString(ReadOnlySpan<byte> text) => Octet(text.Length).Bytes(text);

    /// <summary>Takes a name of at most 255 bytes.</summary>
    public FrameWriter ShortString(ReadOnlySpan<char> text)
    {
        int length = Encoding.UTF8.GetByteCount(text);
        Encoding.UTF8.GetBytes(text, Octet(length).Extend(length));
        return this;
    }

    public FrameWriter LongString(ReadOnlySpan<byte> text) => Long((uint)text.Length).Bytes(text);

    /// <summary>The fields of a close.</summary>
    public FrameWriter Reason(Reply why, Method cause) =>
        Short((int)why.Code).ShortString(Names.Truncate(why.Text, byte.MaxValue)).Long((uint)cause);

    /// <summary>Leaves room for the length of a table or an array. Pass the result to <see cref="EndLength"/>.</summary>
    public int BeginLength() => Long(0).Length;

    public void EndLength(int start) => BinaryPrimitives.WriteInt32BigEndian(_bytes.AsSpan(start - sizeof(int)), Length - start);

    public void SetShort(int at, int value) => BinaryPrimitives.WriteUInt16BigEndian(_bytes.AsSpan(at), (ushort)value);

    private FrameWriter BeginFrame(FrameType type, ushort channel)
    {
        _frameStart = Length;
        new FrameHeader(type, channel, 0).Write(Extend(FrameHeader.Bytes));
        return this;
    }

    private Span<byte> Extend(int count)
    {
        if (Length + count > _bytes.Length)
            Array.Resize(ref _bytes, Math.Max(Length + count, 2 * _bytes.Length));
        Length += count;
        return _bytes.AsSpan(Length - count, count);
    }
}
