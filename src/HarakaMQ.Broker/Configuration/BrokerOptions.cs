using HarakaMQ.Engine.Configuration;
using HarakaMQ.Storage.Files;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.Broker;

/// <summary>The broker's checked settings.</summary>
internal sealed record BrokerOptions(string Directory) : EngineOptions(Directory)
{
    public string Name { get; init; } = "broker";

    /// <summary>The address that status shows.</summary>
    public string Address { get; init; } = "";

    /// <summary>Null for a standalone broker.</summary>
    public ClusterOptions? Cluster { get; init; }

    /// <summary>Null for a broker that is no site of another.</summary>
    public UplinkOptions? Uplink { get; init; }

    /// <summary>Whether it runs empty for now, while its folder's data waits to become a new cluster's.</summary>
    public bool AwaitsGrowing { get; init; }

    public override bool IsClustered => Cluster is not null;

    /// <summary>Null for a broker that takes anyone.</summary>
    public Keyring? Keyring { get; init; }

    /// <summary>The disk of a hosted broker's logs and checkpoints. Tests slow it down.</summary>
    public IFileSystem Files { get; init; } = PhysicalFileSystem.Instance;

    /// <summary>Whether this process ran the broker before, and starts it again after a full disk or damage.</summary>
    public bool IsResumed { get; init; }
}
