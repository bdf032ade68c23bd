using System.Text.Json;

namespace HarakaMQ.Upgrade.Rigs;

/// <summary>The part of <c>haraka status --json</c> that these tests read.</summary>
internal sealed record Status(string? Master, MemberStatus[] Members, QueueStatus[] Queues, int Retained, int Revoked)
{
    // Release 1 reports none of these three.
    public int? FormatVersion { get; init; }

    public int? MaxFormatVersion { get; init; }

    public long? StateVerifiedAtCut { get; init; }

    public static Status Parse(string[] lines) => JsonSerializer.Deserialize<Status>(string.Concat(lines), JsonSerializerOptions.Web)!;

    public QueueStatus Queue(string name) => Queues.Single(queue => queue.Name == name);
}

internal sealed record MemberStatus(string Name, string State, bool Voter, int? MaxFormatVersion)
{
    public bool IsInStep => State is "master" or "follower" or "replica";
}

internal sealed record QueueStatus(string Id, string Name, long Ready, long Unacked);
