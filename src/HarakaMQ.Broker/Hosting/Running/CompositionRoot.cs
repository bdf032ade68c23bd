using HarakaMQ.Broker.Backup;
using HarakaMQ.Broker.Cluster;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Broker.FrontEnds.Native;
using HarakaMQ.Broker.Management;
using HarakaMQ.Broker.Uplink;
using HarakaMQ.Engine;
using HarakaMQ.Engine.Configuration;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Log.Checkpoints;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Storage.Files;
using HarakaMQ.UdpTransport.Sessions;
using HarakaMQ.UdpTransport.Sockets;
using Microsoft.Extensions.Logging;
using SimpleInjector;

namespace HarakaMQ.Broker.Hosting.Running;

/// <summary>The one place where the broker's parts are put together.</summary>
internal static class CompositionRoot
{
    /// <summary>Builds and verifies the broker, which recovers it from its folder. Disposing the container closes its files.</summary>
    public static (Container Container, BrokerCore Core) Build(
        BrokerOptions options, ClusterServices services, ILogger logger, IUplinkCarrier? carrier = null)
    {
        Seed? seed = Seed.Find(options.Files, options, logger);
        if (seed is not null)
        {
            options = options with { Files = new MemoryFileSystem(), AwaitsGrowing = true };
            logger.LogClusterTrouble(OverviewReport.AwaitsGrowing);
        }

        var container = new Container();
        container.Options.DefaultLifestyle = Lifestyle.Singleton;
        container.RegisterInstance(options);
        container.RegisterInstance<EngineOptions>(options);
        container.RegisterInstance(logger);
        container.RegisterInstance(options.Files);
        container.RegisterInstance<RandomSource>(SystemServices.NextRandom);
        container.RegisterInstance(new TrafficCounters());

        // Before anything else can touch the folder.
        var member = new MemberFile(options.Files, options, SystemServices.NextRandom) { Seed = seed };
        FolderCheck.RefuseEmptiedLogs(options.Files, options.Directory);
        container.Register<CheckpointStore>();
        container.Register(() => new Journal(options.Files, options, member.Id, container.GetInstance<CheckpointStore>(), logger));
        container.Register<Checkpointer>();
        container.Register<DiskGuard>();
        container.Register<TentativeSubscriptions>();
        container.Register<Ingress>();
        if (options.IsClustered)
            RegisterCluster(container, member, services);
        else
            RegisterStandalone(container, options);
        container.Register<MessageEngine>();
        container.Register<BrokerView>();
        container.Register<Backups>();
        container.Register<NativeFrontEnd>();
        container.Register<BrokerCore>();

        try
        {
            container.Verify();
            BrokerCore core = container.GetInstance<BrokerCore>();
            if (carrier is not null)
                core.AddUplink(container.GetInstance<IQuorum>(), carrier, logger);
            return (container, core);
        }
        catch (InvalidOperationException wrapper) when (FindDiskError(wrapper) is { } cause)
        {
            container.Dispose();
            throw new IOException(cause.Message, cause);
        }
    }

    private static void RegisterCluster(Container container, MemberFile member, ClusterServices services)
    {
        container.RegisterInstance(member);
        container.RegisterInstance(services);
        container.Register<ClusterNode>();
        container.Register<IReplication, ClusterNode>();
        container.Register(() => container.GetInstance<ClusterNode>().Quorum);
        container.Register(() => container.GetInstance<ClusterNode>().Membership);
        container.Register<ILogRetention>(() => container.GetInstance<ClusterNode>().Retention);
    }

    private static void RegisterStandalone(Container container, BrokerOptions options)
    {
        var quorum = new SingleNode();
        var standalone = new Standalone(options);
        container.RegisterInstance<IQuorum>(quorum);
        container.RegisterInstance<ILogRetention>(quorum);
        container.RegisterInstance<IMembership>(standalone);
        container.RegisterInstance<IReplication>(standalone);
    }

    // The container wraps what a constructor throws in words about registrations, which would tell an operator nothing.
    private static Exception? FindDiskError(Exception? error) =>
        error is null or IOException or UnauthorizedAccessException ? error : FindDiskError(error.InnerException);
}
