using HarakaMQ.Broker;
using HarakaMQ.Broker.Cluster;
using HarakaMQ.Client;
using static HarakaMQ.Tests.Rigs.ClusterRig;

namespace HarakaMQ.Tests.Rigs;

/// <summary>Three brokers in this process, with their cluster logic open to view.</summary>
internal sealed class EmbeddedCluster(Func<BrokerOptions, BrokerOptions> adjust) : IAsyncDisposable
{
    private readonly ClusterRig _rig = new();
    private readonly BrokerHost[] _hosts = new BrokerHost[3];
    private int _clients;

    public Crossbar Crossbar => _rig.Crossbar;

    /// <summary>With logs so small that a short test compacts them.</summary>
    public static Task<EmbeddedCluster> StartAsync() => StartAsync(options => options with
    {
        MaxSegmentBytes = 32 * 1024,
        CheckpointBytes = 64 * 1024,
        Cluster = options.Cluster with { KeepForAbsent = TimeSpan.Zero },
    });

    public static async Task<EmbeddedCluster> StartAsync(Func<BrokerOptions, BrokerOptions> adjust)
    {
        var cluster = new EmbeddedCluster(adjust);
        await Task.WhenAll(Enumerable.Range(0, 3).Select(cluster.StartAsync));
        return cluster;
    }

    /// <summary>Runs one member of a rig in this process.</summary>
    public static Task<BrokerHost> HostAsync(ClusterRig rig, Member self, Func<BrokerOptions, BrokerOptions> adjust)
    {
        var settings = new BrokerSettings { Name = self.Name, Listen = $"127.0.0.1:{self.Port}", DataDirectory = rig.DataOf(self) };
        (settings.Cluster, settings.SecretFile) = (new ClusterSettings(), rig.SecretFile);
        settings.Http = "127.0.0.1:0";
        rig.Members.ForEach(member => settings.Cluster.Members.Add(new ClusterMember(member.Name, member.Address)));
        return BrokerHost.StartAsync(settings, adjust);
    }

    public async Task StartAsync(int index) => _hosts[index] = await HostAsync(_rig, _rig.Members[index], adjust);

    public async Task StopAsync(int index)
    {
        await _hosts[index].DisposeAsync();
        await _hosts[index].Completion;
    }

    public async Task<int> MasterAsync(params int[] among) =>
        _rig.Members.IndexOf(await MasterAmongAsync(among is [] ? _rig.Members : [.. among.Select(index => _rig.Members[index])]));

    public Web WebOf(int index) => new(_hosts[index].HttpEndPoint.Port);

    public T Look<T>(int index, Func<ClusterNode, T> look) => _hosts[index].Instance.Inspect(core => look((ClusterNode)core.Replication));

    public Task<IChannel> ConnectAsync(string clientId, int index, string key = null) =>
        _rig.ConnectAsync(clientId, _rig.Members[index], key);

    public void Isolate(int index, Action<ClusterNode> andThen) => Look(index, node =>
    {
        _rig.Isolate(_rig.Members[index]);
        andThen(node);
        return true;
    });

    public async Task ConfirmAsync(int index, string retained)
    {
        IChannel channel = await _rig.ConnectAsync($"client-{_clients++}", _rig.Members[index]);
        await channel.PublishAsync("t", System.Text.Encoding.UTF8.GetBytes(retained), new PublishOptions { Retain = true });
        await channel.WaitForConfirmsAsync();
    }

    public async Task<string> ReadRetainedAsync(int index)
    {
        Mailbox mailbox = await Mailbox.SubscribeAsync(await _rig.ConnectAsync($"client-{_clients++}", _rig.Members[index]), "t");
        return (await mailbox.TakeAsync(1))[0];
    }

    public async ValueTask DisposeAsync()
    {
        await Task.WhenAll(_hosts.Where(host => host is not null).Select(host => host.DisposeAsync().AsTask()));
        await _rig.DisposeAsync();
    }
}
