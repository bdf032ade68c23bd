namespace HarakaMQ.Engine.Model.Records;

internal enum RecordKind
{
    /// <summary>A run connected: for the first time, at another broker, from a new address, or with its earlier acks now in.</summary>
    Hello = 1,

    /// <summary>Commands of one stream, as they came.</summary>
    Bundle = 2,

    /// <summary>The client was silent past its lease.</summary>
    ExpireLease = 3,

    /// <summary>The client was silent past <c>ClientValidity</c>.</summary>
    Forget = 4,

    /// <summary>Moves log time on, so that messages expire. It names no client, and may raise the version.</summary>
    Tick = 5,

    /// <summary>The broker started. It names no client.</summary>
    Start = 6,

    /// <summary>An access key's name is revoked. The record has that name in place of a client's.</summary>
    Revoke = 7,

    /// <summary>A revoked name is allowed again.</summary>
    Unrevoke = 8,

    /// <summary>An operator discards a queue's ready messages. It names no client.</summary>
    Purge = 9,

    /// <summary>An operator deletes a queue. It names no client.</summary>
    Delete = 10,

    /// <summary>Since version 2: every member hashes its state at the end of this record's cut. It names no client.</summary>
    VerifyState = 11,

    /// <summary>Since version 2: a throttled client has received one run's results, up to the number in the record's header.</summary>
    ReleaseResults = 12,
}
