namespace HarakaMQ.Client;

/// <summary>What becomes of saved messages that a broker refuses, as when the access key lacks a right.</summary>
public enum RefusedMode
{
    /// <summary>They stay in the outbox, and count towards its limit. A connection with another access key sends them again.</summary>
    Keep,

    /// <summary>They are kept likewise, and this connection sends again those that it finds, whatever its key.</summary>
    Resend,

    /// <summary>They are discarded with a warning, as are those that earlier connections kept.</summary>
    Discard,
}
