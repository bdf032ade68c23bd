using HarakaMQ.Engine.Configuration;
using HarakaMQ.Engine.Log.Checkpoints;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Repair;
using MessagePack;

namespace HarakaMQ.Broker.Cluster.Nodes;

/// <summary>Whose data folder this is. It is read before any other file, so that a folder that is refused stays as it was.</summary>
internal sealed class MemberFile
{
    public const string Name = "member";

    private readonly IFileSystem _files;
    private readonly string _directory;
    private readonly PackBuffer _buffer = new();

    /// <summary>Also finishes a change between standalone and member whose checkpoint has been sealed.</summary>
    public MemberFile(IFileSystem files, string directory)
    {
        _files = files;
        _directory = directory;
        if (ChecksummedFile.Read(files, FilePath) is { } bytes)
        {
            // A killed broker may have renamed the file without syncing the name.
            files.SyncDirectory(_directory);
            (Id, ClusterConfig) = Read(bytes);
        }

        CheckpointNeeds? sealedNeeds = new IncomingFolder(files, directory).ReadSealed();
        if (Id == 0 && sealedNeeds?.ClusterConfig is { } grown)
            BecomeFounder(grown);
        else if (Id != 0 && sealedNeeds is { ClusterConfig: null })
            BecomeStandalone();
    }

    /// <exception cref="BrokerException">The folder does not fit the settings.</exception>
    public MemberFile(IFileSystem files, BrokerOptions options, RandomSource random)
        : this(files, options.Directory)
    {
        if (FindMismatch(options) is { } mismatch)
            throw new BrokerException($"The data folder '{_directory}' {mismatch}");
        if (options.Cluster is not null && Id == 0)
        {
            Id = random();
            Save(null);
        }
    }

    /// <summary>The origin of this broker's log. Zero for a standalone broker.</summary>
    public ulong Id { get; private set; }

    /// <summary>Set where this file is in memory, and stands in for a standalone broker's folder.</summary>
    public Seed? Seed { get; init; }

    /// <summary>The newest configuration that this broker has seen itself in.</summary>
    public ClusterConfig? ClusterConfig { get; private set; }

    /// <summary>False once damaged data has been set aside here. If that befell all members, a new cluster would hide the loss.</summary>
    public bool MayFound => !_files.ListDirectories(_directory).Contains(Findings.DamagedName);

    private string FilePath => Path.Combine(_directory, Name);

    public static string DamagedPathIn(string dataDirectory) => Path.Combine(dataDirectory, Findings.DamagedName);

    /// <summary>May run on another thread, one call at a time.</summary>
    public void Save(ClusterConfig? config)
    {
        MessagePackWriter writer = _buffer.Begin(2);
        writer.Write(Id);
        ClusterConfig.WriteOptional(ref writer, config);
        ChecksummedFile.Write(_files, FilePath, _buffer.End(ref writer));
        ClusterConfig = config;
    }

    // The configuration is saved only once this member has logs of its own.
    private void BecomeFounder(ClusterConfig grown)
    {
        FolderLayout.MoveLog(_files, FolderLayout.OwnPath(_directory), FolderLayout.ForeignPath(_directory, 0));
        Id = grown.ClusterId;
        Save(null);
    }

    private void BecomeStandalone()
    {
        FolderLayout.MoveLog(_files, FolderLayout.OwnPath(_directory), FolderLayout.ForeignPath(_directory, Id));
        string cuts = FolderLayout.CutsPath(_directory);
        foreach (string name in _files.ListFiles(cuts))
            _files.Delete(Path.Combine(cuts, name));
        _files.SyncDirectory(cuts);
        _files.Delete(FilePath);
        _files.SyncDirectory(_directory);
        (Id, ClusterConfig) = (0, null);
    }

    private (ulong Id, ClusterConfig? ClusterConfig) Read(byte[] bytes)
    {
        try
        {
            MessagePackReader reader = _buffer.Open(bytes, out _);
            return (reader.ReadUInt64(), ClusterConfig.ReadOptional(_buffer, ref reader));
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            throw new MalformedRecordException($"'{FilePath}'", error);
        }
    }

    private string? FindMismatch(BrokerOptions options)
    {
        bool hasLog = _files.ListFiles(FolderLayout.OwnPath(_directory)).Count > 0;
        if (options.Cluster is not { } cluster)
        {
            return Id == 0 ? null : "belongs to a member of a cluster. Give this broker the setting Cluster, or another DataDirectory. "
                + "If the other members are lost for good, run 'haraka repair --standalone' on it.";
        }

        if (Id == 0)
            return hasLog ? $"has lost its file '{Name}'. Empty it, and this broker will join as a new member." : null;
        if (ClusterConfig?.Find(Id) is not { } self)
            return null;

        if (!cluster.Members.Any(listed => listed == self.Listing && listed.Name == options.Name)
            || cluster.Members.Count(ClusterConfig.Knows) < 2)
        {
            string members = string.Join(", ", ClusterConfig.Members.Select(it => it.Listing));
            return $"belongs to the member {self.Listing} of the cluster of {members}. "
                + "The settings describe another member or another cluster. Correct them, or set another DataDirectory.";
        }

        // A member that lost its logs could append and vote under its old id, against what it promised before.
        return hasLog && _files.ListFiles(FolderLayout.CutsPath(_directory)).Count > 0
            ? null
            : "has lost its logs. Empty it, and this broker will join as a new member.";
    }
}
