using HarakaMQ.Protocol.Commands;
using MessagePack;

namespace HarakaMQ.Protocol.Sessions;

/// <summary>A client's first message on a session. Data follows at once, without waiting for an answer.</summary>
/// <param name="ClientId">The client's name, chosen or random.</param>
/// <param name="Run">This run of the client.</param>
/// <param name="Predecessor">The last run that a broker accepted from this folder, or zero.</param>
/// <param name="Attempt">Counts this run's sessions, so that a late one cannot displace a newer one.</param>
/// <param name="LeaseSeconds">How long the run may be silent before its consumers are taken as away.</param>
/// <param name="HasEarlierAcks">Whether earlier runs' control commands are still to come. It says hello again once they are in.</param>
/// <param name="ControlConfirmed">
/// How many of this run's control commands are confirmed. A broker that knows of fewer has lost some.
/// </param>
/// <param name="Members">The <see cref="MemberList.Tag"/> of the members that the client knows.</param>
internal sealed record Hello(
    string ClientId, ulong Run, ulong Predecessor, long Attempt, int LeaseSeconds, bool HasEarlierAcks, long ControlConfirmed, uint Members)
    : SessionMessage
{
    public Features Features { get; init; }

    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.Hello, Features == Features.None ? 8 : 9);
        writer.Write(ClientId);
        writer.Write(Run);
        writer.Write(Predecessor);
        writer.Write(Attempt);
        writer.Write(LeaseSeconds);
        writer.Write(HasEarlierAcks);
        writer.Write(ControlConfirmed);
        writer.Write(Members);
        if (Features != Features.None)
            writer.Write((ulong)Features);
        return buffer.End(ref writer);
    }
}

/// <summary>Gives a client the result of some of its commands, before the status that confirms them.</summary>
internal sealed record ResultMessage(CommandResult Result) : SessionMessage
{
    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.Result, CommandResult.Fields);
        Result.Write(ref writer);
        return buffer.End(ref writer);
    }
}

/// <summary>The addresses of a cluster's members. A standalone broker has none.</summary>
/// <param name="Tag">Names this list, so that it is sent only to a client that has another. Zero for the empty one.</param>
/// <param name="Addresses">As the members advertise them.</param>
internal sealed record MemberList(uint Tag, string[] Addresses) : SessionMessage
{
    public static readonly MemberList None = new(0, []);

    public static MemberList Read(PackBuffer buffer, ref MessagePackReader reader)
    {
        uint tag = reader.ReadUInt32();
        string[] addresses = new string[PackBuffer.ReadCount(ref reader, Limits.MaxMembers)];
        for (int index = 0; index < addresses.Length; index++)
            addresses[index] = buffer.ReadText(ref reader);
        return new MemberList(tag, addresses);
    }

    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.MemberList, 2);
        writer.Write(Tag);
        writer.WriteArrayHeader(Addresses.Length);
        foreach (string address in Addresses)
            writer.Write(address);
        return buffer.End(ref writer);
    }
}

/// <summary>Asks a client to move to a member that has fewer clients, if that one answers it.</summary>
internal sealed record MoveHint(string Address) : SessionMessage
{
    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.MoveHint, 1);
        writer.Write(Address);
        return buffer.End(ref writer);
    }
}

/// <summary>
/// Asks only for a <see cref="SessionStatus"/> with the broker's <see cref="QuorumState"/>. It needs no hello, and nothing is logged.
/// </summary>
internal sealed record HealthProbe : SessionMessage
{
    public override ReadOnlySpan<byte> Write(PackBuffer buffer) => WriteAlone(buffer, Kind.HealthProbe);
}

/// <summary>Starts a tentative subscription for as long as the session lasts, or with no filter, ends it.</summary>
internal sealed record Watch(long Id, string? Filter) : SessionMessage
{
    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.Watch, 2);
        writer.Write(Id);
        writer.Write(Filter);
        return buffer.End(ref writer);
    }
}

/// <summary>Says that the client's key does not allow a <see cref="Watch"/>.</summary>
internal sealed record WatchRefusal(long Id, string Text) : SessionMessage
{
    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.WatchRefusal, 2);
        writer.Write(Id);
        writer.Write(Text);
        return buffer.End(ref writer);
    }
}

/// <summary>Names the queue past its share for which the client's publishes wait. With no name, they wait for none.</summary>
internal sealed record FullQueue(string? Name, bool IsAtOwnLimit = false) : SessionMessage
{
    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.FullQueue, IsAtOwnLimit ? 2 : 1);
        writer.Write(Name);
        if (IsAtOwnLimit)
            writer.Write(true);
        return buffer.End(ref writer);
    }
}

/// <summary>
/// From the broker: it will forget the results that it has sent, which fill their quota. From the client, in answer: it may, since the
/// refused messages among them are on the client's disk.
/// </summary>
internal sealed record ResultsKept : SessionMessage
{
    public override ReadOnlySpan<byte> Write(PackBuffer buffer) => WriteAlone(buffer, Kind.ResultsKept);
}

/// <summary>The client's durable subscriptions that nobody reads, the fullest first, each with how many messages wait.</summary>
internal sealed record UnreadList((string Filter, long Waiting)[] Subscriptions) : SessionMessage
{
    public const int MaxCount = 64;

    public static UnreadList Read(PackBuffer buffer, ref MessagePackReader reader)
    {
        var subscriptions = new (string, long)[PackBuffer.ReadCount(ref reader, 2 * MaxCount) / 2];
        for (int index = 0; index < subscriptions.Length; index++)
            subscriptions[index] = (buffer.ReadText(ref reader), reader.ReadInt64());
        return new UnreadList(subscriptions);
    }

    public override ReadOnlySpan<byte> Write(PackBuffer buffer)
    {
        MessagePackWriter writer = Begin(buffer, Kind.UnreadList, 1);
        writer.WriteArrayHeader(2 * Subscriptions.Length);
        foreach ((string filter, long waiting) in Subscriptions)
        {
            writer.Write(filter);
            writer.Write(waiting);
        }

        return buffer.End(ref writer);
    }
}

/// <summary>Says that a newer client is about to take this one's id, so that this one starts no more handlers.</summary>
internal sealed record Handover : SessionMessage
{
    public override ReadOnlySpan<byte> Write(PackBuffer buffer) => WriteAlone(buffer, Kind.Handover);
}
