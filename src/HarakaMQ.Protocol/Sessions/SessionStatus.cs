using MessagePack;

namespace HarakaMQ.Protocol.Sessions;

internal enum StatusCode
{
    /// <summary>The broker has said nothing yet, or only its reach: it has not committed this session's hello.</summary>
    None = 0,
    Welcome = 1,

    /// <summary>Welcome, but publishes wait: the broker's log is at <c>MaxDiskBytes</c>.</summary>
    DiskLimit = 2,

    /// <summary>Welcome, but publishes wait: the broker's disk is nearly full.</summary>
    DiskFull = 3,

    /// <summary>Everything waits: the broker can remember no more clients, or no more of this key.</summary>
    TooManyClients = 4,

    /// <summary>A newer run has this client's id.</summary>
    Superseded = 5,

    /// <summary>The name of the client's key has been shut out.</summary>
    Revoked = 6,

    /// <summary>
    /// The client's unread results have filled their quota, and nothing more is applied. It takes the results and confirms of this
    /// status, and then opens a new session. Only a client that has that feature bit is told this.
    /// </summary>
    Reconnect = 7,
}

/// <summary>Whether a broker can get anything committed.</summary>
internal enum QuorumState
{
    Majority = 0,

    /// <summary>It is cut off from the cluster's majority, or far behind it. It stores publishes as tentative.</summary>
    Minority = 1,

    /// <summary>It is stopping, and its clients should move.</summary>
    Leaving = 2,
}

/// <summary>
/// How a client stands with the broker. It is state, not a message: it rides on acks, the newest copy wins, and a client
/// that misses it asks again.
/// </summary>
/// <param name="StatusCode">Whether the run is served.</param>
/// <param name="QuorumState">Whether the broker can commit.</param>
/// <param name="ResetAt">Changes when the broker finds that it has forgotten this client.</param>
/// <param name="LapsedAt">Changes when the run's consumers are dropped for silence.</param>
/// <param name="Results">How many outcomes this session was sent. The confirms hold only once that many have been seen.</param>
/// <param name="ControlRun">The latest run of which this session sent control commands and some are committed.</param>
/// <param name="ControlConfirmed">The number through which that run's control commands are committed.</param>
/// <param name="PublishRun">The same for publishes. The runs that the session sent before it are committed whole.</param>
/// <param name="PublishConfirmed">The number through which that run's publishes are committed.</param>
/// <param name="Features">What both the client and the broker support.</param>
internal readonly record struct SessionStatus(
    StatusCode StatusCode,
    QuorumState QuorumState = QuorumState.Majority,
    long ResetAt = 0,
    long LapsedAt = 0,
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
        writer.Write(LapsedAt);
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
