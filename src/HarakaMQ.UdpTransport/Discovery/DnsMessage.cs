using System.Buffers;
using System.Buffers.Binary;
using System.Text;

namespace HarakaMQ.UdpTransport.Discovery;

/// <summary>A multicast DNS query or response (RFC 6762). The records of all its sections are in one list.</summary>
internal sealed record DnsMessage(ushort Id, bool IsResponse, DnsQuestion[] Questions, DnsRecord[] Records)
{
    public const int MaxBytes = 9000;
    public const ushort ResponseFlag = 0x8000;

    private const ushort AuthoritativeFlag = 0x0400;
    private const ushort InternetClass = 1;
    private const ushort CacheFlushBit = 0x8000;

    public byte[] Write()
    {
        var output = new ArrayBufferWriter<byte>();
        Write(output, Id, IsResponse ? ResponseFlag | AuthoritativeFlag : 0, Questions.Length, Records.Length, 0, 0);
        foreach (DnsQuestion question in Questions)
        {
            WriteName(output, question.Name);
            Write(output, (int)question.Type, InternetClass);
        }

        foreach (DnsRecord record in Records)
        {
            // Pointers are shared with other hosts, and a response that repeats its question is for a plain resolver.
            bool flushesCache = record.Type != DnsType.Ptr && Questions.Length == 0;
            ReadOnlySpan<byte> data = DataOf(record);
            WriteName(output, record.Name);
            Write(output, (int)record.Type, InternetClass | (flushesCache ? CacheFlushBit : 0), 0, (int)record.Seconds, data.Length);
            output.Write(data);
        }

        return output.WrittenSpan.ToArray();
    }

    private static ReadOnlySpan<byte> DataOf(DnsRecord record)
    {
        var data = new ArrayBufferWriter<byte>();
        if (record.Type == DnsType.Srv)
            Write(data, 0, 0, record.Port);
        if (record.Type == DnsType.A)
            data.Write(record.Address!.GetAddressBytes());
        else if (record.Type == DnsType.Txt)
            WriteString(data, record.Text);
        else
            WriteName(data, record.Text);
        return data.WrittenSpan;
    }

    private static void Write(ArrayBufferWriter<byte> output, params ReadOnlySpan<int> shorts)
    {
        foreach (int value in shorts)
        {
            BinaryPrimitives.WriteUInt16BigEndian(output.GetSpan(sizeof(ushort)), (ushort)value);
            output.Advance(sizeof(ushort));
        }
    }

    private static void WriteName(ArrayBufferWriter<byte> output, string name)
    {
        foreach (string label in name.Split('.').Append(""))
            WriteString(output, label);
    }

    private static void WriteString(ArrayBufferWriter<byte> output, string text) =>
        output.Write<byte>([checked((byte)Encoding.UTF8.GetByteCount(text)), .. Encoding.UTF8.GetBytes(text)]);
}
