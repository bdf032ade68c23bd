using System.IO.Compression;
using HarakaMQ.Broker.Hosting;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Storage.Files;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.Tests.Formats;

/// <summary>A folder of sample files. They are made and opened in the simulator, so no real name, address or date is involved.</summary>
internal sealed class Samples(string root)
{
    public const string BrokerFolder = "data";

    public static Samples Version1 { get; } = new(Path.Combine(AppContext.BaseDirectory, "Formats", "Version1"));

    public Keyring Keyring => SecretFile.Read(this["secret"]);

    public AccessKey Key => AccessKey.Parse(File.ReadAllText(this["key"]));

    public string this[string name] => Path.Combine(root, name);

    public World CreateWorld(int seed, int brokers) => new(
        seed, configure: options => options with { Keyring = Keyring, MaxSegmentBytes = 4096, PageSpans = 4 }, brokers: brokers);

    public Device CreateDevice(World world, string name) => new(world, name) { Key = Key, Given = [world.Brokers[0].Host] };

    /// <summary>The files of a data folder, by their paths in it. It is kept zipped, because a checkpoint is mostly empty pages.</summary>
    public Dictionary<string, byte[]> Read(string sample)
    {
        using ZipArchive archive = ZipFile.OpenRead(this[$"{sample}.zip"]);
        return archive.Entries.ToDictionary(entry => entry.FullName, entry =>
        {
            using Stream stream = entry.Open();
            byte[] bytes = new byte[entry.Length];
            stream.ReadExactly(bytes);
            return bytes;
        });
    }

    public void Copy(string sample, IFileSystem files, string folder)
    {
        foreach ((string name, byte[] bytes) in Read(sample))
        {
            string path = Path.Combine([folder, .. name.Split('/')]);
            files.CreateDirectory(Path.GetDirectoryName(path));
            using IFile file = files.Open(path);
            file.Write(0, bytes);
        }
    }

    public void Save(string sample, Disk disk, string folder)
    {
        using ZipArchive archive = ZipFile.Open(this[$"{sample}.zip"], ZipArchiveMode.Create);
        foreach (string path in disk.Paths)
        {
            using IFile file = disk.Open(path);
            byte[] bytes = new byte[file.Length];
            file.Read(0, bytes);
            ZipArchiveEntry entry = archive.CreateEntry(Path.GetRelativePath(folder, path).Replace('\\', '/'));
            entry.LastWriteTime = new DateTimeOffset(2000, 1, 1, 0, 0, 0, TimeSpan.Zero);
            using Stream stream = entry.Open();
            stream.Write(bytes);
        }
    }

    /// <summary>Reads a file whose lines are a name, a space and bytes in hexadecimal.</summary>
    public ILookup<string, byte[]> ReadList(string name) =>
        File.ReadLines(this[name]).Select(line => line.Split(' ')).ToLookup(line => line[0], line => Convert.FromHexString(line[1]));

    public void SaveList(string name, IEnumerable<(string Name, byte[] Bytes)> items) =>
        File.WriteAllText(this[name], string.Concat(items.Select(item => $"{item.Name} {Convert.ToHexStringLower(item.Bytes)}\n")));
}
