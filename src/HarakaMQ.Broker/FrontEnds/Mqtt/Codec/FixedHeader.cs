namespace HarakaMQ.Broker.FrontEnds.Mqtt.Codec;

/// <summary>Section 2.1.1.</summary>
/// <param name="First">The type and its flags.</param>
/// <param name="HeaderBytes">Zero while it has not all arrived.</param>
/// <param name="RemainingBytes">What follows it. Negative if that length is malformed.</param>
internal readonly record struct FixedHeader(byte First, int HeaderBytes, int RemainingBytes)
{
    public const int MaxBytes = 1 + MqttReader.MaxVarintBytes;

    public PacketType Type => (PacketType)(First >> 4);

    public int PacketBytes => HeaderBytes + RemainingBytes;

    public bool HasValidFlags => Type == PacketType.Publish || First == FirstByteOf(Type);

    public static byte FirstByteOf(PacketType type) =>
        (byte)(((int)type << 4) | (type is PacketType.PubRel or PacketType.Subscribe or PacketType.Unsubscribe ? 2 : 0));

    public static FixedHeader Read(ReadOnlySpan<byte> bytes)
    {
        if (bytes.IsEmpty || (bytes.Length < MaxBytes && !bytes[1..].ContainsAnyInRange((byte)0, (byte)0x7F)))
            return default;

        var reader = new MqttReader(bytes[1..]);
        int remaining = reader.ReadVarint();
        return new FixedHeader(bytes[0], bytes.Length - reader.Rest.Length, reader.Failed ? -1 : remaining);
    }
}
