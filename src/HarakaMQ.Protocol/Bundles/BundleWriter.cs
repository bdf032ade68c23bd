using System.Buffers;
using System.Buffers.Binary;
using HarakaMQ.Primitives;

namespace HarakaMQ.Protocol.Bundles;

/// <summary>
/// Packs commands, each a head and a body, into series. Neighbours with the same head share one copy of it, so a message
/// costs only the length of its body, and a command without a body costs nothing at all.
/// </summary>
internal sealed class BundleWriter
{
    /// <summary>The size at which a bundle is closed. A larger command goes in a bundle of its own.</summary>
    public const int TargetBytes = 32 * 1024;

    public const int NoBodiesFlag = 0x8000;

    private byte[] _bytes = [];
    private int _length;
    private int _headStart;
    private int _headLength;
    private int _seriesCount;
    private bool _seriesHasBodies;

    /// <summary>The number of commands.</summary>
    public int Count { get; private set; }

    public ReadOnlySpan<byte> Written => _bytes.AsSpan(0, _length);

    /// <summary>Writes one whole series.</summary>
    public static void WriteWithoutBodies(IBufferWriter<byte> to, ReadOnlySpan<byte> head, int count)
    {
        var writer = new WireWriter(to.GetSpan(WireWriter.MaxVarintBytes + head.Length + sizeof(ushort)));
        writer.WritePrefixed(head);
        writer.WriteUInt16((ushort)(count | NoBodiesFlag));
        to.Advance(writer.Length);
    }

    /// <summary>Writes a series of one command, up to where its body begins.</summary>
    public void AddLoneHead(ReadOnlySpan<byte> head, int bodyBytes)
    {
        WireWriter writer = MakeRoom(head.Length);
        writer.WritePrefixed(head);
        writer.WriteUInt16(1);
        writer.WriteVarint(bodyBytes);
        _length += writer.Length;
    }

    /// <summary>Whether a command of about this size belongs in this bundle rather than the next.</summary>
    public bool HasRoomFor(int bytes) => Count == 0 || _length + bytes <= TargetBytes;

    public void Add(ReadOnlySpan<byte> head, ReadOnlySpan<byte> body)
    {
        WireWriter writer = MakeRoom(head.Length + body.Length);
        bool continues = Count > 0 && _seriesCount < NoBodiesFlag - 1 && (_seriesHasBodies || body.IsEmpty)
            && head.SequenceEqual(_bytes.AsSpan(_headStart, _headLength));
        if (!continues)
        {
            writer.WritePrefixed(head);
            _headStart = _length + writer.Length - head.Length;
            _headLength = head.Length;
            _seriesCount = 0;
            _seriesHasBodies = !body.IsEmpty;
            writer.Reserve(sizeof(ushort));
        }

        if (_seriesHasBodies)
            writer.WritePrefixed(body);
        BinaryPrimitives.WriteUInt16LittleEndian(
            _bytes.AsSpan(_headStart + _headLength), (ushort)(++_seriesCount | (_seriesHasBodies ? 0 : NoBodiesFlag)));
        _length += writer.Length;
        Count++;
    }

    public void Clear()
    {
        _length = 0;
        Count = 0;
        if (_bytes.Length > 8 * TargetBytes)
            _bytes = [];
    }

    private WireWriter MakeRoom(int commandBytes)
    {
        int needed = _length + commandBytes + (2 * WireWriter.MaxVarintBytes) + sizeof(ushort);
        if (needed > _bytes.Length)
            Array.Resize(ref _bytes, Math.Max(needed, 2 * _bytes.Length));
        return new WireWriter(_bytes.AsSpan(_length));
    }
}
