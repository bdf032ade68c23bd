using HarakaMQ.Client;

namespace HarakaMQ.Tests.Cli;

/// <summary>Real processes on a real file system of 24 MiB, mounted in a namespace of the test's own.</summary>
public sealed class FullDiskTests : IDisposable
{
    private readonly ProcessRig _rig = new();

    public FullDiskTests() => Assert.SkipUnless(SmallDisk.IsAvailable, "It needs Linux with user namespaces.");

    private SmallDisk Disk => field ??= _rig.Own(new SmallDisk(_rig.Folder["small"], mebibytes: 24));

    [Fact]
    public async Task A_broker_that_fills_its_disk_and_is_restarted_confirms_nothing_falsely_is_drained_and_goes_on()
    {
        Haraka broker = await StartBrokerAsync();
        await _rig.RunAsync("sub", "t", "--id", "reader", "--count", "0");
        string[] lines = Lines(4000);
        Haraka publisher = await PublishAsync(lines);

        await publisher.UntilAsync(it => it.Errors.Contains("nearly full"), "it was told why it waits");
        await broker.KillAsync();
        await StartBrokerAsync();

        Assert.Equal(lines, await _rig.RunAsync("sub", "t", "--id", "reader", "--count", $"{lines.Length}", "--timeout", "110"));
        Assert.Equal(0, await publisher.ExitAsync());
    }

    [Fact]
    public async Task A_broker_that_is_killed_with_a_hundred_subscribers_away_and_two_topics_in_turn_starts_again_and_delivers_all()
    {
        Haraka broker = await StartBrokerAsync();
        string[] lines = ProcessRig.Numbers(0, 20_000);
        var factory = new ConnectionFactory { ClientId = "reader", DataDirectory = _rig.Folder["reader"] };
        await using (IConnection connection = await factory.CreateConnectionAsync([_rig.Address]))
        {
            IChannel channel = await connection.CreateChannelAsync();
            for (int away = 0; away < 100; away++)
            {
                await channel.QueueDeclareAsync($"away{away}", durable: true, exclusive: false, autoDelete: false);
                await channel.QueueBindAsync($"away{away}", "amq.topic", "news.#");
            }

            await _rig.RunAsync("sub", "news.#", "--id", "witness", "--count", "0");
            foreach ((int number, string line) in lines.Index())
                await channel.PublishAsync($"news.{number % 2}", line);
            await channel.WaitForConfirmsAsync().InTime();
        }

        await broker.KillAsync();
        await StartBrokerAsync();

        Assert.Equal(lines, await _rig.RunAsync("sub", "news.#", "--id", "witness", "--count", $"{lines.Length}", "--timeout", "110"));
        Assert.All(
            (await _rig.StatusAsync()).GetProperty("queues").EnumerateArray().Where(it => it.GetProperty("name").GetString()[0] == 'a'),
            queue => Assert.Equal(lines.Length, queue.GetProperty("ready").GetInt32()));
    }

    [Theory]
    [InlineData(false)]
    [InlineData(true)]
    public async Task A_broker_whose_disk_another_program_fills_to_the_last_byte_is_drained_and_goes_on(bool isRestarted)
    {
        Haraka broker = await StartBrokerAsync();
        await _rig.RunAsync("sub", "t", "--id", "reader", "--count", "0");
        string[] lines = Lines(1200);
        Assert.Equal(0, await (await PublishAsync(lines[..1000])).ExitAsync());

        Disk.Fill();
        if (isRestarted)
        {
            await broker.KillAsync();
            broker = await StartBrokerAsync();
        }

        Haraka publisher = await PublishAsync(lines[1000..]);

        Assert.Equal(lines, await _rig.RunAsync("sub", "t", "--id", "reader", "--count", $"{lines.Length}", "--timeout", "110"));
        Assert.Equal(0, await publisher.ExitAsync());
        Assert.Equal(0, await broker.TerminateAsync());
    }

    [Fact]
    public async Task A_publisher_whose_disk_fills_waits_until_confirms_have_freed_it()
    {
        Haraka first = await _rig.StartBrokerAsync();
        await _rig.RunAsync("sub", "t", "--id", "reader", "--count", "0");
        await first.TerminateAsync();
        string[] outbox = ["--broker", _rig.Address, "--data", Path.Combine(Disk.Path, "outbox"), "--timeout", "110"];
        File.WriteAllLines(_rig.Folder["lines"], Lines(4000));
        string[] fromFile = [.. Disk.Inside, "sh", "-c", $"exec \"$0\" \"$@\" <'{_rig.Folder["lines"]}'"];
        Haraka publisher = _rig.Own(new Haraka(_rig.Folder, ["pub", "t", "--lines", .. outbox], launcher: fromFile));

        await Eventually.Until(() => Disk.FreeBytes < 64 * 1024, "the disk was full");

        await _rig.StartBrokerAsync();

        Assert.True(await publisher.ExitAsync() == 0, publisher.Errors);
        Assert.Equal(Lines(4000), await _rig.RunAsync("sub", "t", "--id", "reader", "--count", "4000", "--timeout", "110"));
    }

    public void Dispose() => _rig.Dispose();

    private static string[] Lines(int count) => [.. ProcessRig.Numbers(0, count).Select(line => line.PadRight(10_000, '.'))];

    private async Task<Haraka> PublishAsync(string[] lines)
    {
        Haraka publisher = _rig.Start("pub", "t", "--lines", "--broker", _rig.Address, "--id", "writer", "--timeout", "110");
        await publisher.Input.WriteLineAsync(string.Join('\n', lines));
        publisher.Input.Close();
        return publisher;
    }

    private async Task<Haraka> StartBrokerAsync()
    {
        string[] arguments = ["broker", "--listen", _rig.Address, "--data", Path.Combine(Disk.Path, "data")];
        Haraka broker = _rig.Own(new Haraka(_rig.Folder, arguments, launcher: Disk.Inside));
        await broker.UntilAsync(it => it.Output.Any(line => line.Contains("ready")), "the broker was ready");
        return broker;
    }
}
