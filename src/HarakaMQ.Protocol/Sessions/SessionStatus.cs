using MessagePack;

namespace HarakaMQ.Protocol.Sessions;

/// <summary>
/// What a broker tells a client about its session. It is state, not a message: it rides on acks, the newest copy wins, and a client that
/// misses it asks again.
/// </summary>
/// <param name="StatusCode">Whether the run is served.</param>
/// <param name="QuorumState">Whether the broker can commit.</param>
/// <param name="ResetAt">Changes when the broker finds that it has forgotten this client.</param>
/// <param name="LeaseExpiredAt">Changes when the run's lease expires, which ends its consumers.</param>
/// <param name="Results">How many results this session was sent. The confirms hold only once that many have been seen.</param>
/// <param name="ControlRun">The latest run of which this session sent control commands and some are committed.</param>
/// <param name="ControlConfirmed">The number through which that run's control commands are committed.</param>
/// <param name="PublishRun">The same for publishes. The runs that the session sent before it are committed whole.</param>
/// <param name="PublishConfirmed">The number through which that run's publishes are committed.</param>
/// <param name="Features">What both the client and the broker support.</param>
internal readonly record struct SessionStatus(
    StatusCode StatusCode,
    QuorumState QuorumState = QuorumState.Majority,
    long ResetAt = 0,
    long LeaseExpiredAt = 0,
    long Results = 0,
    ulong ControlRun = 0,
    long ControlConfirmed = 0,
    ulong PublishRun = 0,
    long PublishConfirmed = 0,
    Features Features = Features.None)
{
    /// <summary>The default if there is none, or it is malformed.</summary>
    public static SessionStatus Read(PackBuffer buffer, ReadOnlySpan<byte> bytes)
    {
        if (bytes.IsEmpty)
            return default;

        try
        {
            MessagePackReader reader = buffer.Open(bytes, out int fields);
            return new SessionStatus(
                (StatusCode)reader.ReadInt32(), (QuorumState)reader.ReadInt32(), reader.ReadInt64(), reader.ReadInt64(), reader.ReadInt64(),
                reader.ReadUInt64(), reader.ReadInt64(), reader.ReadUInt64(), reader.ReadInt64(),
                fields > 9 ? (Features)reader.ReadUInt64() : Features.None);
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            return default;
        }
    }

    public ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = buffer.Begin(Features == Features.None ? 9 : 10);
        writer.Write((int)StatusCode);
        writer.Write((int)QuorumState);
        writer.Write(ResetAt);
        writer.Write(LeaseExpiredAt);
        writer.Write(Results);
        writer.Write(ControlRun);
        writer.Write(ControlConfirmed);
        writer.Write(PublishRun);
        writer.Write(PublishConfirmed);
        if (Features != Features.None)
            writer.Write((ulong)Features);
        return buffer.End(ref writer);
    }
}
