using System.Text;
using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Storage;

namespace HarakaMQ.Broker.Cluster.Nodes;

/// <summary>Keeps the newest configuration that this broker has heard of, and founds the cluster if nobody has one.</summary>
internal sealed class LocalNode
{
    private readonly MemberFile _file;
    private readonly RandomSource _random;
    private ClusterConfig? _unsaved;
    private bool _isJobRunning;

    /// <summary><paramref name="restored"/> is the checkpoint's configuration, which may be newer than the file's.</summary>
    public LocalNode(MemberFile file, ClusterConfig? restored, BrokerOptions options, RandomSource random)
    {
        _file = file;
        _random = random;
        NodeInfo = new NodeInfo(
            options.Name, file.Id, Instance: random(), options.Cluster!.Members, ClusterConfig: null,
            MayFound: file.MayFound && file.Seed is null, options.MaxVersion)
        {
            HasSeed = file.Seed is not null,
        };
        Consider(file.ClusterConfig);
        Consider(restored);
        PollSave()?.RunInline();
    }

    /// <summary>How this broker introduces itself. A new instance whenever the configuration changes.</summary>
    public NodeInfo NodeInfo { get; private set; }

    /// <summary>Null until this broker has been admitted. It may be newer than any cut that has been applied here.</summary>
    public ClusterConfig? ClusterConfig => NodeInfo.ClusterConfig;

    /// <summary>Null before this broker is admitted, and after it is removed.</summary>
    public Member? Self => ClusterConfig?.Find(NodeInfo.Id);

    public MemberList? Addresses { get; private set; }

    /// <summary>Whether a newer configuration waits to be saved.</summary>
    public bool IsSaving => _unsaved is not null;

    /// <summary>Whether the <see cref="Seed"/> has become the cluster's state, from which this broker must start again.</summary>
    public bool HasSealedSeed { get; private set; }

    /// <summary>Takes a configuration if it is newer. One that has this broker in it takes effect only once it is on disk.</summary>
    public void Consider(ClusterConfig? offered)
    {
        ClusterConfig? known = _unsaved ?? ClusterConfig;
        bool isMember = offered?.Find(NodeInfo.Id) is not null;
        if (offered is null || NodeInfo.HasSeed || (known is null ? !isMember : !IsNewer(offered, known)))
            return;

        _unsaved = isMember && offered != _file.ClusterConfig ? offered : null;
        if (_unsaved is null)
            Adopt(offered);
    }

    public IDiskJob? PollSave() =>
        _isJobRunning || _unsaved is null ? null : _file.Seed is { } seed ? BeginSeal(seed, _unsaved) : BeginSave(_unsaved);

    /// <summary>
    /// The one with a seed, or else the first by name, founds the cluster, once every listed broker answers and has none. A majority would
    /// not do: a wiped broker and one that never ran could found a second cluster while the holder of the data is down.
    /// </summary>
    public void FoundIfDue(Peers peers)
    {
        bool IsBefore(Listing listed) => string.CompareOrdinal(listed.Name, NodeInfo.Name) < 0;
        if (ClusterConfig is not null || IsSaving || (!NodeInfo.HasSeed && NodeInfo.Listed.Any(IsBefore)))
            return;

        List<Member> members = [];
        foreach (Listing listed in NodeInfo.Listed)
        {
            NodeInfo? info = listed.Name == NodeInfo.Name ? NodeInfo
                : peers.At(listed.Address) is { IsUp: true } peer ? peer.NodeInfo
                : null;
            if (info is not { ClusterConfig: null } || !IsFitToFound(info) || info.Name != listed.Name || !info.AgreesWith(NodeInfo))
                return;
            members.Add(new Member(listed, info.Id, IsVoter: members.Count < ClusterConfig.Voters));
        }

        if (members.DistinctBy(member => member.Id).Count() < members.Count)
            return;

        if (NodeInfo.HasSeed)
            _unsaved = new ClusterConfig(NodeInfo.Id, Seed.Cut, Epoch: 0, [.. members], Former: []);
        else
            Consider(new ClusterConfig(_random(), Cut: default, Epoch: 0, [.. members], Former: []));
    }

    private static bool IsNewer(ClusterConfig offered, ClusterConfig known) =>
        offered.ClusterId == known.ClusterId && offered.Cut.Index > known.Cut.Index;

    private bool IsFitToFound(NodeInfo info) =>
        !NodeInfo.HasSeed ? info.MayFound : info == NodeInfo || (info.MayFound && info.MaxVersion >= NodeInfo.MaxVersion);

    private DiskJob BeginSeal(Seed seed, ClusterConfig config)
    {
        _isJobRunning = true;
        return new DiskJob(() => seed.Seal(config), () => HasSealedSeed = true);
    }

    private DiskJob BeginSave(ClusterConfig config)
    {
        _isJobRunning = true;
        return new DiskJob(() => _file.Save(config), () =>
        {
            _isJobRunning = false;
            _unsaved = ReferenceEquals(_unsaved, config) ? null : _unsaved;
            if (ClusterConfig is null || IsNewer(config, ClusterConfig))
                Adopt(config);
        });
    }

    private void Adopt(ClusterConfig config)
    {
        NodeInfo = NodeInfo with { ClusterConfig = config };
        string[] addresses = [.. config.Staying.Select(member => member.Address)];
        Addresses = new MemberList(Crc32C.Of(Encoding.UTF8.GetBytes(string.Join(',', addresses))) | 1, addresses);
    }
}
