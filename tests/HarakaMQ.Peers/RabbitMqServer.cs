using System.Globalization;
using System.Net;
using System.Net.Sockets;

namespace HarakaMQ.Peers;

/// <summary>A RabbitMQ with its default settings, in a folder and on loopback ports of its own.</summary>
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

    public int Port { get; private set; }

    public string Version { get; private set; } = "";

    public static async Task<RabbitMqServer> StartAsync()
    {
        var server = new RabbitMqServer();
        try
        {
            await server.StartAsync(Program ?? throw new InvalidOperationException(HowToInstall));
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

    private async Task StartAsync(string program)
    {
        string[] ports = FreePorts(3);
        Port = int.Parse(ports[0], CultureInfo.InvariantCulture);
        string In(string name) => Path.Combine(_folder.FullName, name);
        await File.WriteAllTextAsync(
            In("rabbitmq.conf"), $"listeners.tcp.default = 127.0.0.1:{Port}\ndistribution.listener.interface = 127.0.0.1\n");
        await File.WriteAllTextAsync(In("plugins"), "[].\n");
        var environment = new Dictionary<string, string>
        {
            ["PATH"] = Path.GetDirectoryName(program) + Path.PathSeparator + Environment.GetEnvironmentVariable("PATH"),
            ["HOME"] = _folder.FullName,
            ["ERL_EPMD_ADDRESS"] = "127.0.0.1",
            ["ERL_EPMD_PORT"] = ports[1],
            ["RABBITMQ_DIST_PORT"] = ports[2],
            ["RABBITMQ_NODENAME"] = "peer@localhost",
            ["RABBITMQ_CONF_ENV_FILE"] = In("none"),
            ["RABBITMQ_CONFIG_FILE"] = In("rabbitmq.conf"),
            ["RABBITMQ_ENABLED_PLUGINS_FILE"] = In("plugins"),
            ["RABBITMQ_MNESIA_BASE"] = In("data"),
            ["RABBITMQ_LOG_BASE"] = In("log"),
        };

        // Erlang would otherwise leave its port mapper running as a daemon.
        var mapper = new ChildProcess(
            FindOn(environment["PATH"], "epmd") ?? throw new InvalidOperationException(HowToInstall), ["-d"], environment);
        _processes.Push(mapper);
        await mapper.WaitForLineAsync("epmd running");

        var server = new ChildProcess(program, [], environment);
        _processes.Push(server);
        Version = (await server.WaitForLineAsync("##      RabbitMQ ")).Split(' ')[^1];
        await server.WaitForLineAsync("completed with");
    }
}
