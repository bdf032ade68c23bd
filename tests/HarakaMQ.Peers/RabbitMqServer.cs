using System.Globalization;
using System.Net;
using System.Net.Sockets;

namespace HarakaMQ.Peers;

/// <summary>One RabbitMQ node or a cluster, with its default settings, in a folder and on loopback ports of its own.</summary>
public sealed class RabbitMqServer : IDisposable
{
    public const string HowToInstall =
        "RabbitMQ is not installed. "
        + "Install Debian's or conda-forge's rabbitmq-server, and set RABBITMQ_SERVER to the program if it is not on the PATH.";

    // Debian's script on the PATH switches to the system's own user and folders; this is the real one behind it.
    private const string DebianProgram = "/usr/lib/rabbitmq/bin/rabbitmq-server";

    private readonly DirectoryInfo _folder = Directory.CreateTempSubdirectory("rabbitmq-");
    private readonly Stack<ChildProcess> _processes = new();

    private RabbitMqServer()
    {
    }

    /// <summary>The server's start script, or null if there is none.</summary>
    public static string? Program =>
        Environment.GetEnvironmentVariable("RABBITMQ_SERVER") is { Length: > 0 } chosen ? chosen
        : File.Exists(DebianProgram) ? DebianProgram
        : FindOn(Environment.GetEnvironmentVariable("PATH"), "rabbitmq-server");

    /// <summary>Each node's.</summary>
    public int[] Ports { get; private set; } = [];

    public int Port => Ports[0];

    public string Version { get; private set; } = "";

    public static async Task<RabbitMqServer> StartAsync(int nodes = 1)
    {
        var server = new RabbitMqServer();
        try
        {
            await server.StartAsync(Program ?? throw new InvalidOperationException(HowToInstall), nodes);
            return server;
        }
        catch
        {
            server.Dispose();
            throw;
        }
    }

    public void Dispose()
    {
        while (_processes.TryPop(out ChildProcess? process))
            process.Dispose();
        _folder.Delete(recursive: true);
    }

    private static string? FindOn(string? path, string program) =>
        (path ?? "").Split(Path.PathSeparator).Select(folder => Path.Combine(folder, program)).FirstOrDefault(File.Exists);

    private static string[] FreePorts(int count)
    {
        TcpListener[] listeners = [.. Enumerable.Range(0, count).Select(_ => new TcpListener(IPAddress.Loopback, 0))];
        Array.ForEach(listeners, listener => listener.Start());
        string[] ports =
            [.. listeners.Select(listener => ((IPEndPoint)listener.LocalEndpoint).Port.ToString(CultureInfo.InvariantCulture))];
        Array.ForEach(listeners, listener => listener.Dispose());
        return ports;
    }

    private string In(string name) => Path.Combine(_folder.FullName, name);

    private async Task StartAsync(string program, int nodes)
    {
        string[] ports = FreePorts(1 + (2 * nodes));
        Ports = [.. ports[1..(1 + nodes)].Select(port => int.Parse(port, CultureInfo.InvariantCulture))];
        await File.WriteAllTextAsync(In("plugins"), "[].\n");

        // Nodes that start together would each make one up.
        await File.WriteAllTextAsync(In(".erlang.cookie"), Guid.NewGuid().ToString("N"));
        if (!OperatingSystem.IsWindows())
            File.SetUnixFileMode(In(".erlang.cookie"), UnixFileMode.UserRead);

        var shared = new Dictionary<string, string>
        {
            ["PATH"] = Path.GetDirectoryName(program) + Path.PathSeparator + Environment.GetEnvironmentVariable("PATH"),
            ["HOME"] = _folder.FullName,
            ["ERL_EPMD_ADDRESS"] = "127.0.0.1",
            ["ERL_EPMD_PORT"] = ports[0],
            ["RABBITMQ_CONF_ENV_FILE"] = In("none"),
            ["RABBITMQ_ENABLED_PLUGINS_FILE"] = In("plugins"),
            ["RABBITMQ_MNESIA_BASE"] = In("data"),
            ["RABBITMQ_LOG_BASE"] = In("log"),
        };

        // Erlang would otherwise leave its port mapper running as a daemon.
        var mapper = new ChildProcess(FindOn(shared["PATH"], "epmd") ?? throw new InvalidOperationException(HowToInstall), ["-d"], shared);
        _processes.Push(mapper);
        await mapper.WaitForLineAsync("epmd running");

        ChildProcess[] servers = [.. Enumerable.Range(0, nodes).Select(node => StartNode(program, shared, node, ports[1 + nodes + node]))];
        Version = (await servers[0].WaitForLineAsync("##      RabbitMQ ")).Split(' ')[^1];
        await Task.WhenAll(servers.Select(server => server.WaitForLineAsync("completed with")));
    }

    private ChildProcess StartNode(string program, Dictionary<string, string> shared, int node, string distributionPort)
    {
        List<string> settings = [$"listeners.tcp.default = 127.0.0.1:{Ports[node]}", "distribution.listener.interface = 127.0.0.1"];
        if (Ports.Length > 1)
        {
            settings.Add("cluster_formation.peer_discovery_backend = classic_config");
            settings.AddRange(Ports.Select((_, other) => $"cluster_formation.classic_config.nodes.{other + 1} = peer{other}@localhost"));
        }

        File.WriteAllLines(In($"peer{node}.conf"), settings);
        _processes.Push(new ChildProcess(program, [], new Dictionary<string, string>(shared)
        {
            ["RABBITMQ_DIST_PORT"] = distributionPort,
            ["RABBITMQ_NODENAME"] = $"peer{node}@localhost",
            ["RABBITMQ_CONFIG_FILE"] = In($"peer{node}.conf"),
        }));
        return _processes.Peek();
    }
}
