using HarakaMQ.Client;

namespace HarakaMQ.Tests.Client;

public sealed class SharedThreadTests
{
    [Fact]
    public async Task Hundreds_of_connections_share_a_few_threads_and_each_keeps_its_order()
    {
        Assert.SkipUnless(OperatingSystem.IsLinux(), "Elsewhere each socket has a thread.");
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        Mailbox mailbox = await Mailbox.SubscribeAsync((await rig.ConnectAsync("reader")).Channel, "#");
        List<IChannel> channels = [];
        for (int index = 0; index < 200; index++)
            channels.Add((await rig.ConnectAsync($"writer-{index}")).Channel);

        for (int number = 0; number < 5; number++)
        {
            foreach ((int index, IChannel channel) in channels.Index())
                await channel.PublishAsync($"a.{index}", $"{index} {number}");
        }

        string[] bodies = await mailbox.TakeAsync(1000);
        Assert.All(bodies.GroupBy(body => body.Split(' ')[0], body => body[^1]), numbers => Assert.Equal("01234", string.Concat(numbers)));

        // One timer, up to four receivers and up to twelve for the disk. A thread that they start has their name until it sets its own.
        Assert.InRange(Directory.GetDirectories("/proc/self/task").Count(task => NameOf(task) == "HarakaMQ client"), 2, 30);
    }

    private static string NameOf(string task)
    {
        try
        {
            return File.ReadAllText(Path.Combine(task, "comm")).Trim();
        }
        catch (IOException)
        {
            // Another test's thread has just ended.
            return "";
        }
    }
}
