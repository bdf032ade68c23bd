using System.Text.Json;

namespace HarakaMQ.Tests.Rigs;

/// <summary>A folder and a port of a test's own, and the processes that it started there.</summary>
internal sealed class ProcessRig : IDisposable
{
    private readonly List<IDisposable> _started = [];

    public TempFolder Folder { get; } = new();

    public Dictionary<string, string> Variables { get; } = [];

    public int Port { get; } = Ports.Reserve();

    public string Address => $"127.0.0.1:{Port}";

    public static string[] Numbers(int first, int count) => [.. Enumerable.Range(first, count).Select(number => $"message-{number:D8}")];

    public Haraka Start(params string[] arguments) => Own(new Haraka(Folder, arguments, Variables));

    public T Own<T>(T process)
        where T : IDisposable
    {
        lock (_started)
            _started.Add(process);
        return process;
    }

    public async Task<Haraka> StartBrokerAsync(params string[] more)
    {
        Haraka broker = Start(["broker", "--listen", Address, "--data", "broker", "--http", "off", .. more]);
        await broker.UntilAsync(it => it.Output.Any(line => line.Contains("ready")), "the broker was ready");
        return broker;
    }

    public async Task<Haraka> StartSubscriberAsync(params string[] arguments)
    {
        Haraka subscriber = Start(["sub", .. arguments]);
        await subscriber.UntilAsync(it => it.Errors.Contains("subscribed"), "it had subscribed");
        return subscriber;
    }

    /// <summary>Runs a client command against this rig's broker, and expects it to succeed.</summary>
    public async Task<string[]> RunAsync(params string[] arguments)
    {
        Haraka process = Start(arguments.Contains("--broker") ? arguments : [arguments[0], "--broker", Address, .. arguments[1..]]);
        Assert.True(await process.ExitAsync() == 0, process.Errors);
        return process.Output;
    }

    /// <summary>Runs a command that must fail with one line, and returns the line.</summary>
    public async Task<string> FailAsync(int code, params string[] arguments)
    {
        Haraka process = Start(arguments);
        Assert.True(await process.ExitAsync() == code, process.Errors);
        return Assert.Single(process.Errors.Split('\n'));
    }

    public async Task<JsonElement> StatusAsync() =>
        JsonElement.Parse(Assert.Single(await RunAsync("status", "--json", "--timeout", "100")));

    public void Dispose()
    {
        _started.ForEach(process => process.Dispose());
        Folder.Dispose();
    }
}
