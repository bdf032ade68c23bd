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

    /// <summary>An access key's name is revoked, and its queues are deleted. The record has that name in place of a client's.</summary>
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

    /// <summary>Since version 2: as <see cref="Revoke"/>, but the name's queues stay.</summary>
    RevokeKeepingQueues = 13,

    /// <summary>Since version 2: one access key is revoked, by its id. It names no client.</summary>
    RevokeId = 14,

    /// <summary>Since version 2: a revoked id is allowed again.</summary>
    UnrevokeId = 15,

    /// <summary>Since version 2: a client's key has the rights that follow the header, and what they do not cover is unbound.</summary>
    Narrow = 16,

    /// <summary>Since version 2: an operator returns a client's parked messages to its subscriptions.</summary>
    Redrive = 17,

    /// <summary>Since version 2: another run is about to take a client's id. It changes no state, and only tells the present one.</summary>
    Handover = 18,

    /// <summary>Since version 2: an operator's <see cref="Forget"/>, which does not count if it is committed late.</summary>
    ForgetNow = 19,

    /// <summary>Since version 2: an operator gives a queue the limits that follow the header.</summary>
    Limit = 20,

    /// <summary>Since version 2: an operator has a history kept, within such limits. Its filter is in place of a client's name.</summary>
    KeepHistory = 21,

    /// <summary>
    /// Since version 2: an operator stores the user that follows the header, or with none, removes the user of that name.
    /// </summary>
    SetUser = 22,
}
