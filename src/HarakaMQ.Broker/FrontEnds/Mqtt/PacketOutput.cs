using System.Text;
using HarakaMQ.Broker.FrontEnds.Mqtt.Codec;
using HarakaMQ.Broker.FrontEnds.Streams;
using HarakaMQ.Primitives;

namespace HarakaMQ.Broker.FrontEnds.Mqtt;

/// <summary>Writes MQTT's packets.</summary>
internal sealed class PacketOutput : StreamOutput
{
    public MqttVersion Version { get; set; } = MqttVersion.V311;

    /// <summary>The largest packet that the client takes.</summary>
    public uint MaxPacketBytes { get; set; } = uint.MaxValue;

    private bool IsV5 => Version == MqttVersion.V5;

    /// <summary>Section 3.2. It announces our limits, and leaves out the properties whose defaults hold.</summary>
    public void WriteAcceptance(bool isSessionPresent, string? assignedId, long? shorterExpirySeconds)
    {
        var properties = new WireWriter(stackalloc byte[64]);
        properties.WriteByte((byte)PropertyId.TopicAliasMaximum);
        properties.WriteTwoBytes(MqttLimits.TopicAliases);
        properties.WriteByte((byte)PropertyId.ReceiveMaximum);
        properties.WriteTwoBytes(MqttLimits.InFlight);
        properties.WriteByte((byte)PropertyId.MaximumPacketSize);
        properties.WriteFourBytes(MqttLimits.PublishBytes);
        if (assignedId is not null)
        {
            properties.WriteByte((byte)PropertyId.AssignedClientId);
            properties.WriteBinary(Encoding.UTF8.GetBytes(assignedId));
        }

        if (shorterExpirySeconds is { } seconds)
        {
            properties.WriteByte((byte)PropertyId.SessionExpiry);
            properties.WriteFourBytes(seconds);
        }

        byte flags = isSessionPresent && Version != MqttVersion.V31 ? (byte)1 : default;
        WriteAnswer(PacketType.ConnAck, IsV5 ? [flags, 0, (byte)properties.Length, .. properties.Written] : [flags, 0]);
    }

    /// <summary>A CONNECT that cannot be read gets no answer, as before MQTT 5 does any cause that has no return code.</summary>
    public void WriteRefusal(ReasonCode code)
    {
        byte returnCode = code switch
        {
            ReasonCode.UnsupportedProtocolVersion => 1,
            ReasonCode.ClientIdentifierNotValid => 2,
            ReasonCode.ServerUnavailable or ReasonCode.ServerBusy or ReasonCode.QuotaExceeded or ReasonCode.ConnectionRateExceeded => 3,
            ReasonCode.BadUserNameOrPassword => 4,
            ReasonCode.NotAuthorized => 5,
            _ => 0,
        };
        if (IsV5)
            WriteAnswer(PacketType.ConnAck, [0, code == ReasonCode.SessionTakenOver ? (byte)ReasonCode.ServerBusy : (byte)code, 0]);
        else if (returnCode != 0)
            WriteAnswer(PacketType.ConnAck, [0, returnCode]);
    }

    public void WriteAck(PacketType type, ushort id, ReasonCode code = ReasonCode.Success)
    {
        ReadOnlySpan<byte> fields = [(byte)(id >> 8), (byte)id, (byte)code];
        WriteAnswer(type, IsV5 && code != ReasonCode.Success ? fields : fields[..2]);
    }

    public void WriteSubAck(PacketType type, ushort id, List<ReasonCode> codes)
    {
        byte[] each = [.. codes.Select(code => (byte)(IsV5 || code < ReasonCode.UnspecifiedError ? code : ReasonCode.UnspecifiedError))];
        byte[] rest = IsV5 ? [0, .. each] : type == PacketType.SubAck ? each : [];
        WriteAnswer(type, [(byte)(id >> 8), (byte)id, .. rest]);
    }

    public void WritePingResponse() => WriteAnswer(PacketType.PingResp, []);

    public void WriteDisconnect(ReasonCode code)
    {
        if (IsV5)
            WriteAnswer(PacketType.Disconnect, [(byte)code]);
    }

    /// <summary>Writes all of a PUBLISH but its body. False if it is larger than the client takes.</summary>
    /// <param name="first">Its first byte.</param>
    /// <param name="topic">Empty if an alias stands for it.</param>
    /// <param name="id">Zero at QoS 0.</param>
    /// <param name="ownProperties">Those that are for this client alone.</param>
    /// <param name="properties">The message's.</param>
    /// <param name="bodyBytes">The size of its body.</param>
    public bool TryBeginPublish(
        byte first, ReadOnlySpan<byte> topic, ushort id, ReadOnlySpan<byte> ownProperties, ReadOnlySpan<byte> properties, int bodyBytes)
    {
        Invariant.Assert(BodyBytesDue == 0, "A packet is written whole before the next.");
        int propertyBytes = ownProperties.Length + properties.Length;
        int remaining = sizeof(ushort) + topic.Length + (id == 0 ? 0 : sizeof(ushort))
            + (IsV5 ? MqttWriter.SizeOfVarint(propertyBytes) + propertyBytes : 0) + bodyBytes;
        int packetBytes = 1 + MqttWriter.SizeOfVarint(remaining) + remaining;
        if (packetBytes > MaxPacketBytes)
            return false;

        var writer = new WireWriter(Extend(packetBytes - bodyBytes));
        writer.WriteByte(first);
        writer.WriteVarint(remaining);
        writer.WriteBinary(topic);
        if (id != 0)
            writer.WriteTwoBytes(id);
        if (IsV5)
        {
            writer.WriteVarint(propertyBytes);
            writer.WriteBytes(ownProperties);
            writer.WriteBytes(properties);
        }

        BodyBytesDue = bodyBytes;
        return true;
    }

    public void WriteBody(ReadOnlySpan<byte> piece)
    {
        piece.CopyTo(Extend(piece.Length));
        EndPiece(piece.Length);
    }

    private void WriteAnswer(PacketType type, ReadOnlySpan<byte> fields)
    {
        int bytes = 1 + MqttWriter.SizeOfVarint(fields.Length) + fields.Length;
        if (bytes > MaxPacketBytes)
            return;

        var writer = new WireWriter(ExtendAnswers(bytes));
        writer.WriteByte(FixedHeader.FirstByteOf(type));
        writer.WriteVarint(fields.Length);
        writer.WriteBytes(fields);
    }
}
