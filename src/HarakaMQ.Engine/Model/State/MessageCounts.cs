namespace HarakaMQ.Engine.Model.State;

/// <summary>What has become of messages since this state was loaded. Only for watching: it is in no checkpoint.</summary>
internal record struct MessageCounts
{
    public long Published { get; set; }

    /// <summary>Taken by this broker to be passed on at most once. They are not among those published.</summary>
    public long AtMostOnce { get; set; }

    /// <summary>Of those published, the ones that matched no queue and are not retained.</summary>
    public long Unrouted { get; set; }

    /// <summary>Once for each queue and each attempt.</summary>
    public long Delivered { get; set; }

    public long Acknowledged { get; set; }

    /// <summary>Expired, over a queue's limit, rejected or parked.</summary>
    public long GivenUp { get; set; }
}
