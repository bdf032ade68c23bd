using MessagePack;

namespace HarakaMQ.Protocol.Sessions;

/// <summary>What an operator asks of a broker. It needs no hello, and gets one <see cref="AdminReply"/>.</summary>
internal abstract record AdminRequest : SessionMessage;

/// <summary>The reply's text is JSON.</summary>
internal sealed record StatusRequest : AdminRequest
{
    public override ReadOnlySpan<byte> Write(PackBuffer buffer) => WriteAlone(buffer, Kind.StatusRequest);
}

/// <summary>Adds a member, or with no address, removes one. The reply comes when the cluster has agreed.</summary>
internal sealed record MemberChange(string Name, string? Address) : AdminRequest
{
    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.MemberChange, 2);
        writer.Write(Name);
        writer.Write(Address);
        return buffer.End(ref writer);
    }
}

/// <summary>Revokes every key of a name, or undoes that. The reply comes when that is committed.</summary>
internal sealed record Revocation(string Key, bool IsUndo) : AdminRequest
{
    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.Revocation, 2);
        writer.Write(Key);
        writer.Write(IsUndo);
        return buffer.End(ref writer);
    }
}

/// <summary>Purges or deletes any queue, a subscription too. The reply comes when that is committed.</summary>
/// <param name="Name">As the status shows it.</param>
/// <param name="Id">Tells queues of one name apart. Zero for any.</param>
/// <param name="IsDelete">Whether to delete the queue, rather than purge it.</param>
internal sealed record QueueChange(string Name, long Id, bool IsDelete) : AdminRequest
{
    /// <summary>A subscription's name is its client's, its filter and at most a number.</summary>
    public const int MaxNameBytes = (2 * Limits.MaxNameBytes) + 22;

    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.QueueChange, 3);
        writer.Write(Name);
        writer.Write(Id);
        writer.Write(IsDelete);
        return buffer.End(ref writer);
    }
}

/// <param name="Text">The answer, or why the request was refused.</param>
/// <param name="IsRefusal">Whether the request was refused.</param>
internal sealed record AdminReply(string Text, bool IsRefusal = false) : SessionMessage
{
    public static AdminReply Refuse(string why) => new(why, IsRefusal: true);

    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.AdminReply, 2);
        writer.Write(Text);
        writer.Write(IsRefusal);
        return buffer.End(ref writer);
    }
}

/// <summary>Says that the caller is another broker. All that follows on the session is the cluster's own protocol.</summary>
internal sealed record BrokerGreeting : SessionMessage
{
    public override ReadOnlySpan<byte> Write(PackBuffer buffer) => WriteAlone(buffer, Kind.BrokerGreeting);
}
