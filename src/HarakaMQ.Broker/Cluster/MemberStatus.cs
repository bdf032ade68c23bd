namespace HarakaMQ.Broker.Cluster;

/// <summary>One member, as this broker sees it. What it does not know is null.</summary>
/// <param name="Name">The member's name.</param>
/// <param name="Address">The address that it advertises.</param>
/// <param name="State">Its role, or what keeps it from having one.</param>
/// <param name="IsVoter">Whether it counts toward a majority.</param>
/// <param name="Lag">How many committed cuts it has yet to apply.</param>
/// <param name="ClockOffset">How far its date is ahead of the master's, or of this broker's while there is no master.</param>
/// <param name="Clients">How many long-lived clients it serves.</param>
/// <param name="MaxVersion">The highest format version that it supports.</param>
internal sealed record MemberStatus(
    string Name, string Address, string State, bool IsVoter, long? Lag = null, TimeSpan? ClockOffset = null, int? Clients = null,
    int? MaxVersion = null)
{
    public const string Master = "master";
    public const string Follower = "follower";
    public const string Replica = "replica";
    public const string Joining = "joining";
    public const string CatchingUp = "catching-up";
    public const string Isolated = "cut-off";
    public const string DiskFull = "disk-full";
    public const string DiskSlow = "disk-slow";
    public const string Leaving = "leaving";
    public const string Down = "down";
}
