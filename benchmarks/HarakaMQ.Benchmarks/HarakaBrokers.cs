using System.Net;
using System.Net.Sockets;
using System.Text.Json;
using HarakaMQ.Peers;

namespace HarakaMQ.Benchmarks;

/// <summary>One broker or a cluster, each in a process of its own, with the default settings.</summary>
internal sealed class HarakaBrokers : IDisposable
{
    private static readonly string Haraka = Path.Combine(AppContext.BaseDirectory, "haraka.dll");

    private readonly ChildProcess?[] _processes;

    private HarakaBrokers(int count)
    {
        UdpClient[] sockets = [.. Enumerable.Range(0, count).Select(_ => new UdpClient(new IPEndPoint(IPAddress.Loopback, 0)))];
        Addresses = [.. sockets.Select(socket => $"{socket.Client.LocalEndPoint}")];
        Array.ForEach(sockets, socket => socket.Dispose());
        _processes = new ChildProcess?[count];
    }

    public string[] Addresses { get; }

    // Beside the program, because the temporary folder may be in memory, where a sync costs nothing.
    public DirectoryInfo Folder { get; } =
        Directory.CreateDirectory(Path.Combine(AppContext.BaseDirectory, $"data-{Environment.ProcessId}"));

    public static async Task<HarakaBrokers> LaunchAsync(int count)
    {
        var brokers = new HarakaBrokers(count);
        try
        {
            await Task.WhenAll(Enumerable.Range(0, count).Select(brokers.StartAsync));
            return brokers;
        }
        catch
        {
            brokers.Dispose();
            throw;
        }
    }

    public async Task StartAsync(int index)
    {
        string file = Path.Combine(Folder.FullName, $"{index}.json");
        await File.WriteAllTextAsync(file, JsonSerializer.Serialize(new
        {
            Name = $"{index}",
            Listen = Addresses[index],
            DataDirectory = $"broker-{index}",
            Cluster = Addresses.Length == 1
                ? null
                : new { Members = Addresses.Select((address, name) => new { Name = $"{name}", Address = address }) },
        }));
        await (_processes[index] = new ChildProcess("dotnet", [Haraka, "broker", "--config", file])).WaitForLineAsync("ready on ");
    }

    public void Kill(int index) => Interlocked.Exchange(ref _processes[index], null)?.Dispose();

    /// <summary>Waits until all the others follow it.</summary>
    public async Task<int> FindMasterAsync()
    {
        for (int tries = 0; tries < 200; tries++)
        {
            string?[] states =
                [.. (await StatusAsync(0)).GetProperty("members").EnumerateArray().Select(it => it.GetProperty("state").GetString())];
            if (states.Contains("master") && states.All(state => state is "master" or "follower"))
                return Array.IndexOf(states, "master");
        }

        throw new InvalidOperationException("The cluster did not form.");
    }

    public async Task<long> CountSentAsync() => (await Task.WhenAll(Enumerable.Range(0, Addresses.Length).Select(StatusAsync)))
        .Sum(status => status.GetProperty("datagrams").GetProperty("sent").GetInt64());

    public void Dispose()
    {
        Array.ForEach(_processes, process => process?.Dispose());
        Folder.Delete(recursive: true);
    }

    private async Task<JsonElement> StatusAsync(int index)
    {
        using var status = new ChildProcess("dotnet", [Haraka, "status", "--json", "--broker", Addresses[index]]);
        return JsonElement.Parse(await status.WaitForLineAsync("datagrams"));
    }
}
