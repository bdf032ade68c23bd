using System.Buffers.Binary;

namespace HarakaMQ.Simulator.Apps;

/// <summary>Names a message. Its body follows from the name and its length, so that any changed byte shows.</summary>
internal readonly record struct Letter(int Publisher, int Number)
{
    public const int MinBytes = 12;

    public static Letter? Read(ReadOnlySpan<byte> body)
    {
        if (body.Length < MinBytes)
            return null;

        var letter = new Letter(BinaryPrimitives.ReadInt32LittleEndian(body), BinaryPrimitives.ReadInt32LittleEndian(body[4..]));
        return body.SequenceEqual(letter.ToBody(body.Length)) ? letter : null;
    }

    public byte[] ToBody(int length)
    {
        byte[] body = new byte[length];
        BinaryPrimitives.WriteInt32LittleEndian(body, Publisher);
        BinaryPrimitives.WriteInt32LittleEndian(body.AsSpan(4), Number);
        BinaryPrimitives.WriteInt32LittleEndian(body.AsSpan(8), length);
        for (int index = MinBytes; index < length; index++)
            body[index] = (byte)((index * 31) + (index >> 8) + Number);
        return body;
    }

    public override string ToString() => $"{Publisher}/{Number}";
}
