using HarakaMQ.Benchmarks.Platform;
using HarakaMQ.Peers;
using NATS.Client.Core;

namespace HarakaMQ.Benchmarks.Brokers;

/// <summary>One nats-server or a cluster, with its default settings.</summary>
internal static class NatsServers
{
    private const int FirstPort = 4222;
    private const int FirstRoutePort = 6222;

    /// <summary>Returns the version. Each server is named by its index.</summary>
    public static async Task<string> StartAsync(int nodes, bool withJetStream)
    {
        string program = Programs.Find("nats-server", "NATS_SERVER");
        string routes = string.Join(',', Enumerable.Range(FirstRoutePort, nodes).Select(port => $"nats://127.0.0.1:{port}"));
        await Task.WhenAll(Enumerable.Range(0, nodes).Select(node =>
        {
            List<string> arguments = ["--addr", "127.0.0.1", "--port", $"{FirstPort + node}", "--name", $"{node}"];
            if (withJetStream)
                arguments.AddRange("--jetstream", "--store_dir", Path.Combine(Path.GetTempPath(), $"nats-{node}"));
            if (nodes > 1)
                arguments.AddRange("--cluster_name", "bench", "--cluster", $"nats://127.0.0.1:{FirstRoutePort + node}", "--routes", routes);
            return new ChildProcess(program, arguments).WaitForLineAsync("Server is ready");
        }));
        return Programs.Run(program, "--version").Split(' ')[^1].TrimStart('v');
    }

    public static async Task<NatsConnection> ConnectAsync(string host, int node)
    {
        // By default the client drops what a subscriber is too slow for, and gives up on a link that stalls for five seconds.
        var connection = new NatsConnection(new NatsOpts
        {
            Url = $"nats://{host}:{FirstPort + node}",
            SubPendingChannelFullMode = System.Threading.Channels.BoundedChannelFullMode.Wait,
            SubPendingChannelCapacity = 65_536,
            ConnectTimeout = TimeSpan.FromSeconds(20),
            CommandTimeout = TimeSpan.FromMinutes(1),
            RequestTimeout = TimeSpan.FromMinutes(1),
        });
        await connection.ConnectAsync();
        return connection;
    }
}
