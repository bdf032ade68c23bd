namespace HarakaMQ.Protocol;

/// <summary>Whether a broker can get anything committed.</summary>
internal enum QuorumState
{
    Majority = 0,

    /// <summary>It is isolated from the cluster's majority, or far behind it. It stores publishes as tentative.</summary>
    Minority = 1,

    /// <summary>It is stopping, and its clients should move.</summary>
    Leaving = 2,
}
