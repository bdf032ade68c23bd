namespace HarakaMQ.Protocol;

/// <summary>Whether a broker serves a client, and if not, why.</summary>
internal enum StatusCode
{
    /// <summary>The broker has said nothing yet, or only its quorum state: it has not committed this session's hello.</summary>
    None = 0,
    Welcome = 1,

    /// <summary>Welcome, but publishes wait: the broker's log is at <c>MaxDiskBytes</c>.</summary>
    DiskLimit = 2,

    /// <summary>Welcome, but publishes wait: the broker's disk is nearly full.</summary>
    DiskFull = 3,

    /// <summary>Everything waits: the broker can remember no more clients, or no more of this key.</summary>
    TooManyClients = 4,

    /// <summary>A newer run has this client's id.</summary>
    Superseded = 5,

    /// <summary>The name of the client's key has been revoked.</summary>
    Revoked = 6,

    /// <summary>
    /// The client's unread results have filled their quota, and nothing more is applied. It takes the results and confirms of this
    /// status, and then opens a new session. Only a client that has that feature bit is told this.
    /// </summary>
    Reconnect = 7,
}
