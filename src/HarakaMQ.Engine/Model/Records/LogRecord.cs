using HarakaMQ.Engine.Log;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;
using MessagePack;

namespace HarakaMQ.Engine.Model.Records;

/// <summary>One input of the state machine: a MessagePack array, then for a bundle its bytes. Timeouts are records too.</summary>
internal readonly ref struct LogRecord
{
    public const int MaxHeaderBytes = 448;

    private const int BundleFields = 7;

    public required RecordKind Kind { get; init; }

    /// <summary>The <see cref="LogClock"/> of the broker that appended it.</summary>
    public long Stamp { get; init; }

    /// <summary>That broker's date, in milliseconds. Only a bundle and a history's record have one, and only from version 2.</summary>
    public long Date { get; init; }

    /// <summary>For a bundle that may have deadlines, the timebase that they are in. Otherwise zero.</summary>
    public long Timebase { get; init; }

    /// <summary>Log time begins at the date, so the stamp is the best guess for a record that has none.</summary>
    public long DateOrStamp => Date == 0 ? Stamp / 1000 : Date;

    public required ReadOnlySpan<char> Client { get; init; }

    /// <summary>Where its messages were first published, if they came from another broker.</summary>
    public Relay? Relay => Scope.IsLink(Client) ? Relay.At(Bundle) : null;

    public ReadOnlySpan<char> Publisher => Relay?.Publisher ?? Client;

    /// <summary>For a start, the number from which ids, offsets and sequences go on. See <c>QueueContext.Floor</c>.</summary>
    public long Floor { get; init; }

    /// <summary>For a hello, a lease expiry or a forget: the log time of the state that the decision was based on.</summary>
    public long Seen { get; init; }

    /// <summary>For a purge, a delete or a limit, the queue's id. For a redrive, the one subscription's, or zero for all.</summary>
    public long Queue { get; init; }

    /// <summary>For a record about one access key, its id.</summary>
    public ulong KeyId { get; init; }

    /// <summary>For a narrowing, the id of the key that the client had before.</summary>
    public ulong FormerKeyId { get; init; }

    /// <summary>For a handover, the run that is to stop.</summary>
    public ulong Run { get; init; }

    /// <summary>
    /// For a tick or a verification, the <see cref="MachineVersion"/> from here on, or zero. It is a trailing field, which release 1
    /// ignores.
    /// </summary>
    public int Version { get; init; }

    public ConnectRecord ConnectRecord { get; init; }

    public StreamKind Stream { get; init; }

    public BundleHeader Header { get; init; }

    public long Count { get; init; }

    /// <summary>What follows the header: a bundle's series, a narrowing's rights, limits, or a user.</summary>
    public ReadOnlySpan<byte> Bundle { get; init; }

    /// <exception cref="IOException">It is malformed, or of a kind that this version does not know.</exception>
    public static LogRecord Read(PackBuffer buffer, ReadOnlySpan<byte> payload)
    {
        try
        {
            return Parse(buffer, payload);
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            throw new MalformedRecordException("The log", error);
        }
    }

    private static LogRecord Parse(PackBuffer buffer, ReadOnlySpan<byte> payload)
    {
        MessagePackReader reader = buffer.Open(payload[..Math.Min(payload.Length, MaxHeaderBytes)], out int fields);
        var record = new LogRecord
        {
            Kind = (RecordKind)reader.ReadInt32(),
            Stamp = reader.ReadInt64(),
            Client = buffer.ReadName(ref reader),
        };
        return record.Kind switch
        {
            RecordKind.Hello => record with { Seen = reader.ReadInt64(), ConnectRecord = ConnectRecord.Read(ref reader, fields - 4) },
            RecordKind.Bundle => record with
            {
                Stream = ReadStream(ref reader),
                Header = new BundleHeader(
                    reader.ReadUInt64(), reader.ReadInt64(), reader.ReadInt64(), reader.ReadBoolean(), reader.ReadBoolean()),
                Count = reader.ReadInt64(),
                Date = fields > BundleFields + 3 ? (record.Stamp / 1000) + reader.ReadInt64() : 0,
                Timebase = fields > BundleFields + 4 ? reader.ReadInt64() : 0,
                Bundle = payload[(int)reader.Consumed..],
            },
            RecordKind.ReleaseResults => record with
            {
                Stream = ReadStream(ref reader),
                Header = new BundleHeader(reader.ReadUInt64(), First: 0, reader.ReadInt64()),
            },
            RecordKind.Start => record with { Floor = reader.ReadInt64() },
            RecordKind.ExpireLease or RecordKind.Forget or RecordKind.ForgetNow => record with { Seen = reader.ReadInt64() },
            RecordKind.Purge or RecordKind.Delete or RecordKind.Redrive => record with { Queue = reader.ReadInt64() },
            RecordKind.Limit => record with { Queue = reader.ReadInt64(), Bundle = payload[(int)reader.Consumed..] },
            RecordKind.KeepHistory => record with { Date = reader.ReadInt64(), Bundle = payload[(int)reader.Consumed..] },
            RecordKind.RevokeId or RecordKind.UnrevokeId => record with { KeyId = reader.ReadUInt64() },
            RecordKind.Narrow =>
                record with { KeyId = reader.ReadUInt64(), FormerKeyId = reader.ReadUInt64(), Bundle = payload[(int)reader.Consumed..] },
            RecordKind.SetUser => record with { Bundle = payload[(int)reader.Consumed..] },
            RecordKind.Handover => record with { Run = reader.ReadUInt64() },
            RecordKind.Tick or RecordKind.VerifyState => record with { Version = fields > 3 ? reader.ReadInt32() : 0 },
            RecordKind.Revoke or RecordKind.RevokeKeepingQueues or RecordKind.Unrevoke => record,
            _ => throw new IOException($"The log has a record of kind {record.Kind}, which a newer HarakaMQ wrote. Upgrade HarakaMQ."),
        };
    }

    private static StreamKind ReadStream(ref MessagePackReader reader) =>
        (StreamKind)reader.ReadInt32() is (StreamKind.Control or StreamKind.Publishes) and var stream
            ? stream
            : throw new MessagePackSerializationException("There is no such stream.");

    /// <summary>The number in its run of the message that has so many commands before it in the bundle.</summary>
    public long NumberOf(int commands)
    {
        long number = Math.Min(Header.First, MessageNumbers.Max) + commands;
        return Stream == StreamKind.Publishes ? number : MessageNumbers.OfWill(number);
    }

    /// <summary>From the unverified start of a payload. Zero if it is malformed.</summary>
    public static long ReadStamp(PackBuffer buffer, ReadOnlySpan<byte> start)
    {
        try
        {
            MessagePackReader reader = buffer.Open(start[..Math.Min(start.Length, MaxHeaderBytes)], out _);
            reader.ReadInt32();
            return reader.ReadInt64();
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            return 0;
        }
    }

    /// <summary>Everything but <see cref="Bundle"/>.</summary>
    public ReadOnlySpan<byte> WriteHeader(PackBuffer buffer)
    {
        int extraFields = Kind switch
        {
            RecordKind.Hello => 1 + ConnectRecord.Fields,
            RecordKind.Bundle => BundleFields + (Date == 0 ? 0 : Timebase == 0 ? 1 : 2),
            RecordKind.ReleaseResults => 3,
            RecordKind.Narrow => 2,
            RecordKind.Revoke or RecordKind.RevokeKeepingQueues or RecordKind.Unrevoke or RecordKind.SetUser => 0,
            RecordKind.Tick or RecordKind.VerifyState when Version == 0 => 0,
            _ => 1,
        };
        MessagePackWriter writer = buffer.Begin(3 + extraFields);
        writer.Write((int)Kind);
        writer.Write(Stamp);

        // MessagePack cannot write an empty span of characters.
        if (Client.IsEmpty)
            writer.Write("");
        else
            writer.Write(Client);

        if (extraFields > 0)
            WriteExtraFields(ref writer);
        return buffer.End(ref writer);
    }

    private void WriteExtraFields(ref MessagePackWriter writer)
    {
        switch (Kind)
        {
            case RecordKind.Hello:
                writer.Write(Seen);
                ConnectRecord.Write(ref writer);
                break;
            case RecordKind.Bundle:
                writer.Write((int)Stream);
                writer.Write(Header.Run);
                writer.Write(Header.First);
                writer.Write(Header.Confirmed);
                writer.Write(Header.IsAhead);
                writer.Write(Header.HasDropped);
                writer.Write(Count);
                if (Date != 0)
                    writer.Write(Date - (Stamp / 1000));
                if (Date != 0 && Timebase != 0)
                    writer.Write(Timebase);
                break;
            case RecordKind.ReleaseResults:
                writer.Write((int)Stream);
                writer.Write(Header.Run);
                writer.Write(Header.Confirmed);
                break;
            case RecordKind.Narrow:
                writer.Write(KeyId);
                writer.Write(FormerKeyId);
                break;
            case RecordKind.RevokeId or RecordKind.UnrevokeId or RecordKind.Handover:
                writer.Write(Kind == RecordKind.Handover ? Run : KeyId);
                break;
            default:
                writer.Write(Kind switch
                {
                    RecordKind.Start => Floor,
                    RecordKind.Tick or RecordKind.VerifyState => Version,
                    RecordKind.Purge or RecordKind.Delete or RecordKind.Redrive or RecordKind.Limit => Queue,
                    RecordKind.KeepHistory => Date,
                    _ => Seen,
                });
                break;
        }
    }
}
