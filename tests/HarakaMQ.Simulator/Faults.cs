namespace HarakaMQ.Simulator;

/// <summary>The fault model. A seed decides how strong each fault is, and when it strikes.</summary>
[Flags]
public enum Faults
{
    None = 0,

    /// <summary>Up to 30% of datagrams vanish, each by itself.</summary>
    Loss = 1,

    /// <summary>Drops come in runs, and links go down for up to a minute and a half.</summary>
    BurstLoss = 2,

    /// <summary>A datagram arrives twice, the copy up to two minutes late.</summary>
    Repeats = 4,

    /// <summary>Datagrams overtake each other.</summary>
    Reordering = 8,

    /// <summary>A bit flips, or a datagram is cut short.</summary>
    Corruption = 16,

    /// <summary>A client gets a new address, and what is sent to the old one is lost. The new path may carry less.</summary>
    AddressChange = 32,

    /// <summary>A process dies, perhaps inside a write. What it wrote is still in the page cache.</summary>
    Kill = 64,

    /// <summary>As a kill, and each unsynced sector and file name is kept, lost or torn.</summary>
    PowerCut = 128,

    /// <summary>A sync fails, and as on Linux the pages then count as clean though they were never written.</summary>
    SyncFailure = 256,

    /// <summary>A broker is cut off from some or all of the others, one way or both, with devices on either side.</summary>
    Partition = 512,

    /// <summary>A broker loses its whole disk. The next does only when the cluster has made that good.</summary>
    Wipe = 1024,

    /// <summary>A broker's date jumps by up to 300 days, and its clock runs up to 2% fast or slow.</summary>
    BadClocks = 2048,

    /// <summary>A broker stands still for a while, as on SIGSTOP.</summary>
    Freeze = 4096,

    /// <summary>A broker is stopped cleanly and started again, or is removed if there are more than three.</summary>
    Upkeep = 8192,

    /// <summary>The cluster begins at version 1. Members are upgraded one by one, and some go back while another has not been.</summary>
    Upgrade = 16_384,

    /// <summary>A member's state comes to differ from the others'.</summary>
    Divergence = 32_768,

    Network = Loss | BurstLoss | Repeats | Reordering | Corruption | AddressChange,
    All = Network | Kill | PowerCut | SyncFailure,
    AllInCluster = All | Partition | Wipe | BadClocks | Freeze | Upkeep | Upgrade | Divergence,
}
