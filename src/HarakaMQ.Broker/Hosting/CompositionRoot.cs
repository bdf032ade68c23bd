using HarakaMQ.Broker.Checkpoints;
using HarakaMQ.Broker.Cluster;
using HarakaMQ.Broker.Cluster.Membership;
using HarakaMQ.Broker.Links;
using HarakaMQ.Broker.State;
using HarakaMQ.Primitives;
using HarakaMQ.Storage.Files;
using HarakaMQ.UdpTransport.Sockets;
using Microsoft.Extensions.Logging;
using SimpleInjector;

namespace HarakaMQ.Broker.Hosting;

/// <summary>The one place where the broker's parts are put together.</summary>
internal static class CompositionRoot
{
    /// <summary>Builds and verifies the broker, which recovers it from its folder. Disposing the container closes its files.</summary>
    public static (Container Container, BrokerCore Core) Build(BrokerOptions options, ClusterServices services, ILogger logger)
    {
        var container = new Container();
        container.Options.DefaultLifestyle = Lifestyle.Singleton;
        container.RegisterInstance(options);
        container.RegisterInstance(logger);

        // Before anything else can touch the folder.
        container.RegisterInstance(new MemberFile(PhysicalFileSystem.Instance, options, SystemServices.NextRandom));
        container.RegisterInstance<IFileSystem>(PhysicalFileSystem.Instance);
        container.RegisterInstance<RandomSource>(SystemServices.NextRandom);
        container.RegisterInstance(services);
        container.Register(typeof(ICluster), options.Cluster is null ? typeof(Standalone) : typeof(ClusterNode));
        container.Register<CheckpointStore>();
        container.Register<Journal>();
        container.Register<Checkpointer>();
        container.Register<DiskGuard>();
        container.Register<Switchboard>();
        container.Register<LeaseKeeper>();
        container.Register<ExpiryTimer>();
        container.Register<BrokerCore>();
        try
        {
            container.Verify();
            return (container, container.GetInstance<BrokerCore>());
        }
        catch (InvalidOperationException wrapper) when (FindDiskError(wrapper) is { } cause)
        {
            container.Dispose();
            throw new IOException(cause.Message, cause);
        }
    }

    // The container wraps what a constructor throws in words about registrations, which would tell an operator nothing.
    private static Exception? FindDiskError(Exception? error) =>
        error is null or IOException or UnauthorizedAccessException ? error : FindDiskError(error.InnerException);
}
