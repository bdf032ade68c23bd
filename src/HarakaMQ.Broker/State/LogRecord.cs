using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.GuaranteedDelivery;
using MessagePack;

namespace HarakaMQ.Broker.State;

internal enum RecordKind
{
    /// <summary>A run got in touch: for the first time, from a new address, or with its earlier acks now in.</summary>
    Hello = 1,

    /// <summary>Commands of one stream, as they came.</summary>
    Bundle = 2,

    /// <summary>The client was silent past its lease.</summary>
    Lapse = 3,

    /// <summary>The client was silent past <c>ClientValidity</c>.</summary>
    Forget = 4,

    /// <summary>Only moves log time on, so that messages expire. It names no client.</summary>
    Tick = 5,

    /// <summary>The broker started. It names no client.</summary>
    Start = 6,
}

/// <summary>One input of the state machine: a MessagePack array, then for a bundle its bytes. Timeouts are records too.</summary>
internal readonly ref struct LogRecord
{
    private const int MaxHeaderBytes = 384;

    public required RecordKind Kind { get; init; }

    /// <summary>Log time in microseconds. It stands still while the broker is down, and no change of the date moves it.</summary>
    public long Stamp { get; init; }

    public required ReadOnlySpan<char> Client { get; init; }

    /// <summary>For a start, the number from which ids, offsets and sequences go on. See <see cref="Queues.QueueContext.Floor"/>.</summary>
    public long Floor { get; init; }

    public Arrival Arrival { get; init; }

    public StreamKind Stream { get; init; }

    public BundleHeader Header { get; init; }

    public long Count { get; init; }

    public ReadOnlySpan<byte> Bundle { get; init; }

    public static LogRecord Read(PackBuffer buffer, ReadOnlySpan<byte> payload)
    {
        MessagePackReader reader = buffer.Open(payload[..Math.Min(payload.Length, MaxHeaderBytes)], out _);
        var record = new LogRecord
        {
            Kind = (RecordKind)reader.ReadInt32(),
            Stamp = reader.ReadInt64(),
            Client = buffer.ReadName(ref reader),
        };
        return record.Kind switch
        {
            RecordKind.Hello => record with
            {
                Arrival = new Arrival(
                    reader.ReadUInt64(), reader.ReadBoolean(), reader.ReadBoolean(), reader.ReadInt32(), ReadAddress(ref reader)),
            },
            RecordKind.Bundle => record with
            {
                Stream = (StreamKind)reader.ReadInt32(),
                Header = new BundleHeader(reader.ReadUInt64(), reader.ReadInt64(), reader.ReadInt64()),
                Count = reader.ReadInt64(),
                Bundle = payload[(int)reader.Consumed..],
            },
            RecordKind.Start => record with { Floor = reader.ReadInt64() },
            RecordKind.Lapse or RecordKind.Forget or RecordKind.Tick => record,
            _ => throw new IOException($"The log has a record of kind {record.Kind}, which a newer HarakaMQ wrote. Upgrade HarakaMQ."),
        };
    }

    public static PeerAddress ReadAddress(ref MessagePackReader reader)
    {
        reader.ReadArrayHeader();
        return new PeerAddress(
            new UInt128(reader.ReadUInt64(), reader.ReadUInt64()), reader.ReadUInt16(), reader.ReadBoolean(), reader.ReadUInt32());
    }

    public static void WriteAddress(ref MessagePackWriter writer, PeerAddress address)
    {
        writer.WriteArrayHeader(5);
        writer.Write((ulong)(address.Ip >> 64));
        writer.Write((ulong)address.Ip);
        writer.Write(address.Port);
        writer.Write(address.IsV6);
        writer.Write(address.Scope);
    }

    /// <summary>Everything but <see cref="Bundle"/>.</summary>
    public ReadOnlySpan<byte> WriteHeader(PackBuffer buffer)
    {
        MessagePackWriter writer = buffer.Begin(Kind switch { RecordKind.Hello or RecordKind.Bundle => 8, RecordKind.Start => 4, _ => 3 });
        writer.Write((int)Kind);
        writer.Write(Stamp);

        // MessagePack cannot write an empty span of characters.
        if (Client.IsEmpty)
            writer.Write("");
        else
            writer.Write(Client);

        if (Kind == RecordKind.Hello)
        {
            writer.Write(Arrival.Run);
            writer.Write(Arrival.WasForgotten);
            writer.Write(Arrival.HasEarlierAcks);
            writer.Write(Arrival.LeaseSeconds);
            WriteAddress(ref writer, Arrival.Address);
        }
        else if (Kind == RecordKind.Bundle)
        {
            writer.Write((int)Stream);
            writer.Write(Header.Run);
            writer.Write(Header.First);
            writer.Write(Header.Confirmed);
            writer.Write(Count);
        }
        else if (Kind == RecordKind.Start)
        {
            writer.Write(Floor);
        }

        return buffer.End(ref writer);
    }
}

/// <summary>
/// What the log keeps of a <see cref="Hello"/>. <paramref name="WasForgotten"/> is whether it knows of things that the broker does not.
/// </summary>
internal readonly record struct Arrival(ulong Run, bool WasForgotten, bool HasEarlierAcks, int LeaseSeconds, PeerAddress Address);
