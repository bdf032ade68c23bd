namespace HarakaMQ.Protocol.Commands;

/// <summary>A change to an MQTT client's session. Only the broker's front end writes these.</summary>
internal abstract record MqttCommand : Declaration;

/// <summary>Resumes or begins the session. The reply counts one consumer if it was there.</summary>
/// <param name="CleanStart">Whether a session that is there ends first.</param>
/// <param name="ExpirySeconds">How long the session outlasts the connection.</param>
/// <param name="WillDelaySeconds">How long its will waits for the client to come back.</param>
/// <param name="Secret">For a new session, what its reply addresses are signed with.</param>
internal sealed record MqttConnect(bool CleanStart, long ExpirySeconds, long WillDelaySeconds, string Secret) : MqttCommand;

internal sealed record MqttDisconnect(bool PublishesWill, long ExpirySeconds) : MqttCommand;

internal sealed record MqttSubscribe(MqttFilter Filter, RetainHandling Retained) : MqttCommand;

/// <summary>The reply is <see cref="Reply.NoRoute"/> if there was no such subscription.</summary>
internal sealed record MqttUnsubscribe(string? Share, string Filter) : MqttCommand;

/// <summary>A step in the exchange of a QoS 2 message.</summary>
internal sealed record MqttStep(Qos2Step Step, ushort PacketId) : MqttCommand;

internal enum Qos2Step
{
    /// <summary>The client's PUBLISH, which is the command before this one. It does not count if that was refused.</summary>
    Received = 0,

    /// <summary>The client's PUBREL.</summary>
    Freed = 1,

    /// <summary>The client's PUBREC. From here on it is sent PUBREL, and never the message.</summary>
    Released = 2,

    /// <summary>The client's PUBCOMP.</summary>
    Completed = 3,
}

/// <summary>When a subscription is given the retained values (MQTT 5, section 3.8.3.1).</summary>
internal enum RetainHandling
{
    Always = 0,
    IfNew = 1,
    Never = 2,
}
