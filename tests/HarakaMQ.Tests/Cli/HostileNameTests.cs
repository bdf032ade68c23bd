using HarakaMQ.Broker;
using HarakaMQ.Client;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Engine.Configuration;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Machines;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Tests.Cli;

/// <summary>A name is only ever a name: no path, no second line of a log, and no command to a terminal.</summary>
public sealed class HostileNameTests
{
    private const string Escapes = "a\u001b[2J\u009b\b";
    private const string ShownEscapes = @"a\x1b[2J\x9b\x08";

    // These are no control characters, so a name may have them.
    private const string Turns = "b\u2028\u202e";
    private const string ShownTurns = @"b\u2028\u202e";

    [Fact]
    public async Task Names_that_look_like_paths_make_no_such_files_and_status_shows_each_on_one_line()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        using var processes = new ProcessRig();
        string path = $"x/../../../escaped{Turns}";
        (_, IChannel channel) = await rig.ConnectAsync("declares");
        await channel.ExchangeDeclareAsync(path, ExchangeType.Topic, durable: true);
        await channel.QueueDeclareAsync(path, durable: true, exclusive: false, autoDelete: false);
        await channel.BasicPublishAsync("", path, new byte[1]);
        await channel.PublishAsync("/escaped", new byte[1], new PublishOptions { Retain = true });
        await channel.WaitForConfirmsAsync();
        await processes.RunAsync("sub", "/escaped", "--count", "1", "--id", path, "--broker", $"127.0.0.1:{rig.Port}");

        string[] status = await processes.RunAsync("status", "--broker", $"127.0.0.1:{rig.Port}", "--timeout", "100");
        await rig.StopBrokerAsync();

        Assert.Equal(2, status.Count(line => line.Contains($"escaped{ShownTurns}")));
        Assert.DoesNotContain(Everything(rig.Folder), entry => entry.Contains("escaped"));
        Assert.All(
            Everything(processes.Folder).Where(entry => entry.Contains("escaped")),
            entry => Assert.Matches(@"^user/HarakaMQ/[\w-]+/[\w-]+/id-x-+escaped[a-f0-9-]+(/|$)", entry.Replace('\\', '/')));
    }

    [Fact]
    public async Task The_broker_refuses_a_queue_name_with_control_characters_and_shows_them_harmlessly()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        (_, IChannel channel) = await rig.ConnectAsync(null);

        var error = await Assert.ThrowsAnyAsync<OperationInterruptedException>(() => channel.QueueDeclareAsync(Escapes + "\n"));

        Assert.Contains(ShownEscapes + @"\x0a", error.Message);
        Assert.Equal(0, (await rig.StatusAsync()).GetProperty("queueCount").GetInt32());
    }

    [Fact]
    public void The_broker_takes_no_client_whose_id_has_a_control_character()
    {
        var world = new World(1);
        var device = new Device(world, "a\nwarn: forged");
        device.Start();

        device.Run(() => device.Core.Consumers.OpenSubscription("#"));
        world.RunFor(TimeSpan.FromSeconds(5));

        Assert.NotEqual(0, world.Broker.Listener.Traffic.Received);
        Assert.Empty(world.Broker.State.Clients);
    }

    [Fact]
    public void The_brokers_log_escapes_what_clients_and_peers_call_themselves()
    {
        var log = new Lines();
        string name = $"{Escapes}{Turns}\n";

        log.LogClientForgotten(name, 1, TimeSpan.FromDays(30));
        log.LogMaster(name);
        log.LogFetchingCheckpoint(name);
        log.LogClusterTrouble(name);
        log.LogStopped(name);

        Assert.Equal(5, log.Count(line => line.Contains($@"{ShownEscapes}{ShownTurns}\x0a")));
    }

    [Fact]
    public async Task An_error_of_the_command_escapes_what_it_quotes()
    {
        using var processes = new ProcessRig();

        Assert.Contains($"'{ShownEscapes} next'", await processes.FailAsync(2, "status", $"{Escapes}\nnext"));
    }

    private static IEnumerable<string> Everything(TempFolder folder) =>
        Directory.GetFileSystemEntries(folder.Root, "*", SearchOption.AllDirectories).Select(it => Path.GetRelativePath(folder.Root, it));

    private sealed class Lines : List<string>, ILogger
    {
        public IDisposable BeginScope<TState>(TState state) => null;

        public bool IsEnabled(LogLevel logLevel) => true;

        public void Log<TState>(
            LogLevel logLevel, EventId eventId, TState state, Exception exception, Func<TState, Exception, string> formatter) =>
            Add(formatter(state, exception));
    }
}
