using System.Text;

namespace HarakaMQ.Tests.Cli;

/// <summary>The promises with real processes and sockets: SIGKILL in mid-stream, behind a hostile relay.</summary>
public sealed class KillTests : IDisposable
{
    private readonly ProcessRig _rig = new();
    private readonly Relay _relay;

    public KillTests() => _relay = new Relay(_rig.Port, hostile: true);

    private string[] Reader => ["t", "--broker", _relay.Address, "--id", "reader", "--keep-alive", "1"];

    private string[] Writer => ["--broker", _relay.Address, "--id", "writer", "--data", "writer", "--timeout", "110"];

    [Fact]
    public async Task Killing_the_broker_again_and_again_loses_and_repeats_nothing()
    {
        Haraka broker = await _rig.StartBrokerAsync();
        Haraka subscriber = await _rig.StartSubscriberAsync(Reader);
        Haraka publisher = _rig.Start(["pub", "t", "--lines", .. Writer]);

        for (int part = 0; part < 4; part++)
        {
            await WriteAsync(publisher, ProcessRig.Numbers(part * 10_000, 10_000));
            await subscriber.UntilAsync(it => it.Output.Length > part * 10_000, "this part began to arrive");
            await broker.KillAsync();
            broker = await _rig.StartBrokerAsync();
        }

        await publisher.Input.WriteLineAsync("end");
        publisher.Input.Close();
        Assert.Equal(0, await publisher.ExitAsync());
        await subscriber.UntilAsync(it => it.Output.Contains("end"), "the end came");
        Assert.Equal([.. ProcessRig.Numbers(0, 40_000), "end"], subscriber.Output);
        Assert.True(_relay.PortChanges > 0);
    }

    [Fact]
    public async Task What_a_killed_publisher_saved_is_sent_by_later_runs_once_and_in_order()
    {
        await _rig.StartBrokerAsync();
        Haraka subscriber = await _rig.StartSubscriberAsync(Reader);

        for (int part = 0; part < 3; part++)
        {
            Haraka publisher = _rig.Start(["pub", "t", "--lines", .. Writer]);
            await WriteAsync(publisher, ProcessRig.Numbers(part * 10_000, 5000));
            await subscriber.UntilAsync(it => it.Output.Length > part * 10_000, "this part began to arrive");

            // With the link cut, the rest can be nowhere but in the outbox when the kill comes.
            _relay.IsCut = true;
            string[] rest = ProcessRig.Numbers((part * 10_000) + 5000, 5000);
            await WriteAsync(publisher, rest);
            await publisher.UntilAsync(_ => OutboxHolds(rest[^1]), "the last line was saved");
            await publisher.KillAsync();
            _relay.IsCut = false;
        }

        await _rig.RunAsync(["flush", .. Writer]);
        await _rig.RunAsync(["pub", "t", "end", .. Writer]);
        await subscriber.UntilAsync(it => it.Output.Contains("end"), "the end came");
        Assert.Equal([.. ProcessRig.Numbers(0, 30_000), "end"], subscriber.Output);
    }

    [Fact]
    public async Task A_killed_subscriber_gets_at_most_one_message_again()
    {
        await _rig.StartBrokerAsync();
        await _rig.RunAsync(["sub", .. Reader, "--count", "0"]);
        Haraka publisher = _rig.Start(["pub", "t", "--lines", .. Writer]);
        List<string> printed = [];

        for (int part = 0; part < 5; part++)
        {
            bool isLast = part == 4;
            await WriteAsync(publisher, isLast ? ["end"] : ProcessRig.Numbers(part * 10_000, 10_000));
            Haraka subscriber = await _rig.StartSubscriberAsync(Reader);
            await subscriber.UntilAsync(it => isLast ? it.Output.Contains("end") : it.Output.Length > 1000, "it was in mid-stream");
            await subscriber.KillAsync();
            printed.AddRange(subscriber.Output.Skip(subscriber.Output[0] == printed.LastOrDefault() ? 1 : 0));
        }

        Assert.Equal([.. ProcessRig.Numbers(0, 40_000), "end"], printed);
    }

    [Fact]
    public async Task Five_messages_arrive_in_order_with_the_link_cut_for_the_third_and_fourth()
    {
        await _rig.StartBrokerAsync();
        Haraka subscriber = await _rig.StartSubscriberAsync("t", "--broker", _rig.Address, "--count", "5");
        Haraka publisher = _rig.Start(["pub", "t", "--lines", .. Writer]);
        string[] five = ProcessRig.Numbers(1, 5);

        foreach ((int index, string line) in five.Index())
        {
            _relay.IsCut = index is 2 or 3;
            int sent = _relay.Up;
            await WriteAsync(publisher, [line]);
            await publisher.UntilAsync(
                _ => _relay.IsCut ? OutboxHolds(line) && _relay.Up > sent : subscriber.Output.Length > index, "it was sent");
        }

        Assert.Equal(0, await subscriber.ExitAsync());
        Assert.Equal(five, subscriber.Output);
    }

    public void Dispose()
    {
        _rig.Dispose();
        _relay.Dispose();
    }

    private static Task WriteAsync(Haraka publisher, string[] lines) =>
        publisher.Input.WriteAsync(string.Join('\n', lines) + "\n").InTime();

    private bool OutboxHolds(string line) => Directory.GetFiles(_rig.Folder["writer/publishes"], "*.log").Any(path =>
    {
        try
        {
            using var file = new FileStream(path, FileMode.Open, FileAccess.Read, FileShare.ReadWrite | FileShare.Delete);
            return new StreamReader(file, Encoding.Latin1).ReadToEnd().Contains(line);
        }
        catch (FileNotFoundException)
        {
            return false;
        }
    });
}
