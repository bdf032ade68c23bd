using System.Runtime.InteropServices;

namespace HarakaMQ.UdpTransport.Sockets;

/// <summary>Linux's ancillary data: a run of <c>struct cmsghdr</c>, each with its value, aligned as on this processor.</summary>
internal ref struct ControlMessages(Span<byte> room)
{
    /// <summary>Enough for a segment size and the packet info of either family.</summary>
    public const int MaxBytes = 128;

    private readonly Span<byte> _room = room;

    public int Length { get; private set; }

    private static int HeaderBytes => IntPtr.Size + (2 * sizeof(int));

    /// <summary>The value of one kind of message, or nothing.</summary>
    public static ReadOnlySpan<byte> Find(ReadOnlySpan<byte> messages, int level, int type)
    {
        while (messages.Length >= HeaderBytes)
        {
            int length = (int)MemoryMarshal.Read<nuint>(messages);
            if (length < HeaderBytes || length > messages.Length)
                break;

            ReadOnlySpan<int> levelAndType = MemoryMarshal.Cast<byte, int>(messages[IntPtr.Size..HeaderBytes]);
            if (levelAndType[0] == level && levelAndType[1] == type)
                return messages[HeaderBytes..length];

            messages = messages[Math.Min(Align(length), messages.Length)..];
        }

        return default;
    }

    /// <summary>Adds a message, and gives the zeroed room for its value.</summary>
    public Span<byte> Add(int level, int type, int valueBytes)
    {
        Span<byte> message = _room.Slice(Length, Align(HeaderBytes + valueBytes));
        message.Clear();
        MemoryMarshal.Write(message, (nuint)(HeaderBytes + valueBytes));
        MemoryMarshal.Write(message[IntPtr.Size..], level);
        MemoryMarshal.Write(message[(IntPtr.Size + sizeof(int))..], type);
        Length += message.Length;
        return message.Slice(HeaderBytes, valueBytes);
    }

    private static int Align(int length) => (length + IntPtr.Size - 1) & -IntPtr.Size;
}
