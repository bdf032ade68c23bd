using System.Buffers.Binary;
using System.Net;
using System.Text;

namespace HarakaMQ.UdpTransport.Discovery;

/// <summary>Reads a <see cref="DnsMessage"/> that anyone may have sent.</summary>
internal ref struct DnsReader
{
    private const int MaxEntries = 256;
    private const int MaxNameBytes = 255;
    private const int MaxLabelBytes = 63;
    private const int PointerMark = 0xC0;
    private const int OpcodeAndErrorBits = 0x780F;

    private readonly ReadOnlySpan<byte> _message;
    private int _offset;
    private bool _failed;

    private DnsReader(ReadOnlySpan<byte> message) => _message = message;

    /// <summary>Null if it is malformed. Records of other kinds are left out.</summary>
    public static DnsMessage? Read(ReadOnlySpan<byte> bytes)
    {
        var reader = new DnsReader(bytes);
        (ushort id, ushort flags, int questionCount) = (reader.ReadShort(), reader.ReadShort(), reader.ReadShort());
        int recordCount = reader.ReadShort() + reader.ReadShort() + reader.ReadShort();
        if ((flags & OpcodeAndErrorBits) != 0 || questionCount + recordCount > MaxEntries)
            return null;

        (List<DnsQuestion> questions, List<DnsRecord> records) = ([], []);
        for (; questionCount > 0 && !reader._failed; questionCount--)
            questions.Add(reader.ReadQuestion());
        for (; recordCount > 0 && !reader._failed; recordCount--)
        {
            if (reader.ReadRecord() is { } record)
                records.Add(record);
        }

        return reader._failed ? null : new DnsMessage(id, (flags & DnsMessage.ResponseFlag) != 0, [.. questions], [.. records]);
    }

    private DnsQuestion ReadQuestion()
    {
        var question = new DnsQuestion(ReadName(), (DnsType)ReadShort());
        ReadShort();
        return question;
    }

    private DnsRecord? ReadRecord()
    {
        (string name, DnsType type) = ReadQuestion();
        uint seconds = ((uint)ReadShort() << 16) | ReadShort();
        int length = ReadShort();
        int end = _offset + length;
        _offset += type == DnsType.Srv ? 2 * sizeof(ushort) : 0;
        DnsRecord? record = type switch
        {
            DnsType.A when length == 4 && Take(length) is { Length: 4 } address => new(name, type, Address: new IPAddress(address)),
            DnsType.Ptr => new(name, type, ReadName()),
            DnsType.Srv => new(name, type, Port: ReadShort(), Text: ReadName()),
            DnsType.Txt when length > 0 => new(name, type, Encoding.UTF8.GetString(Take(ReadByte()))),
            _ => null,
        };
        _failed |= _offset > end || end > _message.Length;
        _offset = end;
        return record is null ? null : record with { Seconds = seconds };
    }

    // Pointers count against the length too, so a loop of them ends.
    private string ReadName()
    {
        List<string> labels = [];
        int? resumeAt = null;
        for (int budget = MaxNameBytes; !_failed && ReadByte() is > 0 and var length;)
        {
            if (length >= PointerMark)
            {
                int target = ((length - PointerMark) << 8) | ReadByte();
                (resumeAt, _offset) = (resumeAt ?? _offset, target);
            }
            else
            {
                labels.Add(Encoding.UTF8.GetString(Take(length)));
            }

            budget -= length >= PointerMark ? 2 : 1 + length;
            _failed |= budget <= 0 || length is > MaxLabelBytes and < PointerMark;
        }

        _offset = resumeAt ?? _offset;
        return string.Join('.', labels);
    }

    private int ReadByte() => Take(1) is [var value] ? value : 0;

    private ushort ReadShort() => BinaryPrimitives.TryReadUInt16BigEndian(Take(sizeof(ushort)), out ushort value) ? value : default;

    private ReadOnlySpan<byte> Take(int bytes)
    {
        _failed |= _offset + bytes > _message.Length;
        return _failed ? default : _message[_offset..(_offset += bytes)];
    }
}
