using HarakaMQ.Storage;

namespace HarakaMQ.Engine.Model.Records;

/// <summary>
/// The version of the state machine's rules. It is committed state, and rises only when every member supports it. All code that
/// differs between versions asks one of these properties, and never goes by the version of the binary.
/// </summary>
internal readonly record struct MachineVersion(int Number)
{
    public static readonly MachineVersion First = new(1);

    /// <summary>The highest that this binary supports.</summary>
    public static readonly MachineVersion Newest = new(FormatVersion.NewestFolder);

    /// <summary>Whether unread results count against a quota, and go when their key is revoked.</summary>
    public bool HasResultQuota => Number >= 2;

    /// <summary>Whether a command that <c>Ingress</c> refused is answered with the reason, rather than as an unknown one.</summary>
    public bool ExplainsRefusals => Number >= 2;

    /// <summary>Whether <see cref="RecordKind.VerifyState"/> may be logged.</summary>
    public bool VerifiesState => Number >= 2;

    /// <summary>Whether all that a bundle gives a queue is one span, and backlogs are stored as differences.</summary>
    public bool IndexesBundles => Number >= 2;

    /// <summary>Whether what is given out counts against the <c>DeliveryBudget</c>, and dead letters are passed on in batches.</summary>
    public bool BoundsDispatch => Number >= 2;

    /// <summary>Whether a member may give up its state to make room for another's. Release 1 would go on from the empty one.</summary>
    public bool MayDiscardState => Number >= 2;

    /// <summary>Whether a hello has its key's id and its source address, and so keys can be revoked and narrowed one by one.</summary>
    public bool TracksKeys => Number >= 2;

    /// <summary>Whether a parked message keeps its exception, and can be returned to its subscription.</summary>
    public bool ManagesParked => Number >= 2;

    /// <summary>Whether a client is told before another takes its id.</summary>
    public bool AnnouncesHandover => Number >= 2;

    public bool ForgetsOnRequest => Number >= 2;

    /// <summary>Whether a bundle has its date, and a message may have a deadline.</summary>
    public bool HasDates => Number >= 2;

    /// <summary>Whether there are groups, histories, requests, and subscriptions with names and limits.</summary>
    public bool HasSubscriptionSettings => Number >= 2;

    /// <summary>Whether there are MQTT sessions and users.</summary>
    public bool HasMqtt => Number >= 2;

    /// <summary>Whether there are AMQP connections, and RabbitMQ's extensions of exchanges, queues and consumers.</summary>
    public bool HasAmqp => Number >= 2;

    public bool Knows(RecordKind kind) => kind switch
    {
        RecordKind.VerifyState => VerifiesState,
        RecordKind.ReleaseResults => HasResultQuota,
        RecordKind.RevokeKeepingQueues or RecordKind.RevokeId or RecordKind.UnrevokeId or RecordKind.Narrow => TracksKeys,
        RecordKind.Redrive => ManagesParked,
        RecordKind.ForgetNow => ForgetsOnRequest,
        RecordKind.Handover => AnnouncesHandover,
        RecordKind.Limit or RecordKind.KeepHistory => HasSubscriptionSettings,
        RecordKind.SetUser => HasMqtt,
        _ => true,
    };

    /// <exception cref="IOException">This binary does not support it.</exception>
    public static MachineVersion Supported(int number) => number <= Newest.Number
        ? new MachineVersion(number)
        : throw new IOException($"The data has format version {number} and this HarakaMQ reads up to {Newest.Number}. Upgrade HarakaMQ.");
}
