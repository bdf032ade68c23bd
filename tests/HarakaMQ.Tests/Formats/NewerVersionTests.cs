using System.Buffers.Text;
using System.Security.Cryptography;
using System.Text;
using HarakaMQ.Broker;
using HarakaMQ.Client;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Fuzz.Harness;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Folders;
using HarakaMQ.Tests.Formats.Staging;
using HarakaMQ.UdpTransport.Packets;
using HarakaMQ.UdpTransport.Security;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Tests.Formats;

/// <summary>What a newer version wrote is refused in so many words, and is never taken for damage.</summary>
public sealed class NewerVersionTests : IDisposable
{
    private const byte Newer = FormatVersion.Current + 1;
    private const int NewerFolder = FormatVersion.NewestFolder + 1;

    private static readonly string Refusal = RefusalOf(Newer);

    private readonly ProcessRig _rig = new();

    private string Folder => _rig.Folder["data"];

    public void Dispose() => _rig.Dispose();

    [Theory]
    [InlineData("broker")]
    [InlineData("member-a")]
    [InlineData("outbox")]
    public async Task Any_one_newer_file_has_the_folder_refused_as_it_is(string sample)
    {
        LayOutWithWorkForRecovery(sample);
        foreach (string path in Directory.GetFiles(Folder, "*", SearchOption.AllDirectories).Where(path => new FileInfo(path).Length > 0))
        {
            byte[] bytes = File.ReadAllBytes(path);
            File.WriteAllBytes(path, MakeNewer(path, bytes));
            string[] before = Fingerprint();

            Exception error = sample == "outbox"
                ? await Assert.ThrowsAsync<OutboxException>(ConnectAsync)
                : await Assert.ThrowsAsync<BrokerException>(() => StartBrokerAsync(isMember: sample != "broker"));

            Assert.EndsWith($"'{path}' {RefusalOf(Path.GetFileName(path) == FolderFormat.StampName ? NewerFolder : Newer)}", error.Message);
            Assert.Equal(before, Fingerprint());
            File.WriteAllBytes(path, bytes);
        }
    }

    [Theory]
    [InlineData("broker", "index/synced")]
    [InlineData("member-a", "cuts/first")]
    [InlineData("outbox", "brokers")]
    public async Task Repair_leaves_a_folder_with_a_newer_file_alone_even_if_it_is_damaged(string sample, string name)
    {
        LayOutWithWorkForRecovery(sample);
        File.WriteAllBytes(Path.Combine(Folder, name), MakeNewer(name, File.ReadAllBytes(Path.Combine(Folder, name))));
        File.WriteAllText(Directory.GetFiles(Folder, "*.log", SearchOption.AllDirectories).Max(), "damage");
        string[] before = Fingerprint();

        Assert.EndsWith(Refusal, await _rig.FailAsync(1, "repair", Folder));

        Assert.Equal(before, Fingerprint());
    }

    [Fact]
    public async Task A_newer_folder_with_another_layout_is_not_taken_for_an_empty_one()
    {
        Directory.CreateDirectory(Folder);
        File.WriteAllText(Path.Combine(Folder, "format"), $"HarakaMQ data format {NewerFolder}\r\nand more\r\n");
        File.WriteAllText(Path.Combine(Folder, "lock"), "");
        string[] before = Fingerprint();

        Assert.EndsWith(
            RefusalOf(NewerFolder), await _rig.FailAsync(1, "broker", "--data", Folder, "--listen", _rig.Address, "--http", "off"));
        Assert.EndsWith(RefusalOf(NewerFolder), await _rig.FailAsync(1, "verify", Folder));

        Assert.Equal(before, Fingerprint());
    }

    [Theory]
    [InlineData("member-a")]
    [InlineData("outbox")]
    public void A_version_that_fails_its_checksum_is_left_to_be_found_as_damage(string sample)
    {
        foreach ((string name, byte[] bytes) in Samples.Version1.Read(sample).Where(file => file.Key != FolderFormat.StampName))
        {
            var files = new MemoryFileSystem();
            byte[] damaged = MakeNewer(name, bytes, seals: false);
            files.Open(Path.Combine("data", "file")).Write(0, damaged);

            FolderFormat.Check(files, "data", "file");
        }
    }

    [Fact]
    public async Task New_folders_are_stamped()
    {
        await using var rig = await EmbeddedRig.StartAsync();
        await rig.ConnectAsync("client");

        await Eventually.Until(() => StampOf("broker") == "HarakaMQ data format 2\n", "the broker had raised its version");
        Assert.Equal("HarakaMQ data format 1\n", StampOf("client"));

        string StampOf(string name) => File.ReadAllText(Path.Combine(rig.Folder[name], "format"));
    }

    [Fact]
    public async Task A_newer_secret_is_refused_and_its_file_is_not_rewritten()
    {
        string newer = Secret.Prefix + Base64Url.EncodeToString(Counterpart.Sealed([Newer, 1, 2, 3]));
        string text = File.ReadAllText(Samples.Version1["secret"]) + newer;
        File.WriteAllText(_rig.Folder["secret"], text);

        Assert.EndsWith(Refusal, await _rig.FailAsync(2, "key", "retire", "secret"));

        Assert.Equal(text, File.ReadAllText(_rig.Folder["secret"]));
    }

    [Fact]
    public void A_newer_access_key_is_refused()
    {
        string key = $"{AccessKey.Prefix}a:{Base64Url.EncodeToString(Counterpart.Sealed([(byte)'a', Newer, .. new byte[2000]]).AsSpan(1))}";

        Assert.EndsWith(Refusal, Assert.Throws<ArgumentException>(() => AccessKey.Parse(key)).Message);
    }

    [Fact]
    public void Of_newer_datagrams_only_openings_are_answered_and_never_with_more_bytes()
    {
        byte[] answer = new byte[PacketHeader.MaxDatagramBytes];
        foreach (byte[] sample in Samples.Version1.ReadList("datagrams.txt").SelectMany(all => all).Append([0x11, .. new byte[16]]))
        {
            var listener = new Listener(() => 1, null, _ => throw new InvalidOperationException("A session began."));
            byte[] datagram = MakeNewer(sample);

            listener.HandleDatagram(default, OneAddress.Address, datagram);

            bool isAnswered = listener.PollTransmit(default, answer, out _, out int written);
            Assert.Equal(sample is [0x11 or 0x19, ..] and { Length: > 20 }, isAnswered);
            Assert.Equal(1, listener.Traffic.Dropped);
            Assert.InRange(written, 0, datagram.Length);
        }
    }

    [Theory]
    [InlineData(false)]
    [InlineData(true)]
    public void A_newer_client_is_told_why_and_keeps_its_outbox(bool isEncrypted)
    {
        var world = new World(1, isEncrypted: isEncrypted);
        var device = new Device(world, "device") { Mangle = MakeNewer };
        device.Start();
        Stage.Publish(device, new Envelope("t"), "kept");

        world.RunUntil(() => device.Events.Exists(it => it.Text?.Contains("another version of the protocol") == true), "it was told");

        Assert.False(device.Core.Outbox.IsEmpty);
        Assert.Empty(world.Broker.State.Clients);
    }

    private static string RefusalOf(int version) =>
        $"has format version {version} and this HarakaMQ reads up to {version - 1}. Upgrade HarakaMQ.";

    private static byte[] MakeNewer(byte[] datagram) =>
        Counterpart.Sealed([(byte)(datagram[0] + 0x10), .. datagram[1..^PacketHeader.TrailerBytes]]);

    // By the layouts in docs/storage-format.md, and not by the code under test.
    private static byte[] MakeNewer(string name, byte[] original, bool seals = true)
    {
        if (Path.GetFileName(name) == "format")
            return Encoding.ASCII.GetBytes($"HarakaMQ data format {NewerFolder}\n");

        byte[] bytes = [.. original];
        (Range block, Index version) = Path.GetFileName(name) switch
        {
            "synced" or "confirmed" or "first" or "welcomed" => (512..(512 + 37), 0),
            [.., '.', 'l', 'o', 'g'] => (..24, 7),
            _ => (.., ^5),
        };
        bytes.AsSpan(block)[version] = Newer;
        if (seals)
            Crc32C.Seal(bytes.AsSpan(block));
        return bytes;
    }

    private string[] Fingerprint() => [.. Directory.GetFileSystemEntries(Folder, "*", SearchOption.AllDirectories)
        .Select(path => File.Exists(path) ? $"{path} {Convert.ToHexString(SHA256.HashData(File.ReadAllBytes(path)))}" : path)
        .Order(StringComparer.Ordinal)];

    /// <summary>With the files that exist only now and then, and leftovers that a start would delete.</summary>
    private void LayOutWithWorkForRecovery(string sample)
    {
        PhysicalFileSystem files = PhysicalFileSystem.Instance;
        Samples.Version1.Copy(sample, files, Folder);
        File.WriteAllText(Path.Combine(Folder, "lock"), "");
        File.WriteAllText(Path.Combine(Folder, sample == "outbox" ? "control" : "log", "0000000099.log.tmp"), "");
        if (sample != "member-a")
        {
            ChecksummedFile.Write(files, Path.Combine(Folder, "repairing"), "damaged/1"u8);
            return;
        }

        files.CreateDirectory(Path.Combine(Folder, "incoming"));
        File.Copy(Directory.GetFiles(Path.Combine(Folder, "checkpoints"))[0], Path.Combine(Folder, "incoming", "checkpoint"));
        File.Copy(Directory.GetFiles(Path.Combine(Folder, "index"), "*.log")[0], Path.Combine(Folder, "incoming", "0-0000000001.log"));
    }

    private Task<IConnection> ConnectAsync() =>
        new ConnectionFactory { HostName = "127.0.0.1", Port = _rig.Port, ClientId = "sensor", DataDirectory = Folder }
            .CreateConnectionAsync();

    private Task<BrokerHost> StartBrokerAsync(bool isMember)
    {
        var settings = new BrokerSettings { Name = "a", Listen = "127.0.0.1:0", DataDirectory = Folder, Cluster = isMember ? new() : null };
        foreach (string name in new[] { "a", "b", "c" })
            settings.Cluster?.Members.Add(new ClusterMember(name, $"127.0.0.1:{Ports.Reserve()}"));
        return BrokerHost.StartAsync(settings);
    }
}
