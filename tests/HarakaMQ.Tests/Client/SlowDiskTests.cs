using System.Collections.Concurrent;
using HarakaMQ.Client;
using HarakaMQ.Client.Api;
using HarakaMQ.Client.Core.GuaranteedDelivery;
using HarakaMQ.Storage.Files;

namespace HarakaMQ.Tests.Client;

public sealed class SlowDiskTests
{
    // More segments than a connection maps when it opens.
    private static readonly string[] Backlog = Kilobytes(0, 1500);

    [Theory]
    [InlineData(DiskCall.Sync)]
    [InlineData(DiskCall.Create)]
    [InlineData(DiskCall.Read)]
    [InlineData(DiskCall.Delete)]
    public async Task A_connection_receives_and_acks_while_its_disk_is_stalled(DiskCall stalled)
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        IChannel other = (await rig.ConnectAsync("other")).Channel;
        Mailbox sentByDevice = await Mailbox.SubscribeAsync(other, "up");
        await LeaveBacklogAsync(rig);
        var disk = new StalledDisk(stalled);
        await using Connection device = disk.Connect(DeviceFactory(rig));
        IChannel channel = await device.CreateChannelAsync();
        string[] more = Kilobytes(Backlog.Length, 3000);
        Task publishing = Task.Run(() => PublishAllAsync(channel, "up", more));
        await disk.Blocked.InTime();

        var received = new ConcurrentQueue<string>();
        await channel.SubscribeAsync("down", message => received.Enqueue(message.Text()));
        await Eventually.Until(() => Read(device, outbox => outbox.Control.Confirmed == 1), "the subscription was confirmed");
        await PublishAllAsync(other, "down", ProcessRig.Numbers(0, 200));
        await Eventually.Until(() => Read(device, outbox => outbox.Control.Confirmed == 1 + 200), "every ack was confirmed");
        disk.Release();

        Assert.Equal(ProcessRig.Numbers(0, 200), received);
        await publishing.InTime();
        Assert.Equal(Backlog.Concat(more), await sentByDevice.TakeAsync(Backlog.Length + more.Length));
        await device.CloseAsync().InTime();
        Assert.Empty(disk.CallsUnderLock);
    }

    [Fact]
    public async Task A_handler_whose_ack_has_no_segment_waits_while_publishes_go_on()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        IChannel other = (await rig.ConnectAsync("other")).Channel;
        Mailbox sentByDevice = await Mailbox.SubscribeAsync(other, "up");
        var disk = new StalledDisk(DiskCall.Create);
        await using Connection device = disk.Connect(DeviceFactory(rig));
        IChannel channel = await device.CreateChannelAsync();
        Mailbox received = await Mailbox.SubscribeAsync(channel, "down");

        await PublishAllAsync(other, "down", ProcessRig.Numbers(0, 3000));
        await Eventually.Until(() => Read(device, outbox => outbox.HasUnwritten), "the acks had filled their segment");
        await channel.PublishAsync("up", "alive");

        Assert.Equal(["alive"], await sentByDevice.TakeAsync(1));
        Assert.Equal(1, Read(device, outbox => outbox.Control.Saved - outbox.Control.Written));
        disk.Release();
        Assert.Equal(ProcessRig.Numbers(0, 3000), await received.TakeAsync(3000));
        await channel.WaitForConfirmsAsync().InTime();
        Assert.Empty(disk.CallsUnderLock);
    }

    [Fact]
    public async Task Publishes_that_nobody_awaits_are_written_when_their_calls_return()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        (IConnection connection, IChannel channel) = await rig.ConnectAsync("device");
        await connection.SuspendAsync();
        List<Task> calls = [];

        // Each is larger than any spare segment, so each has to wait for the disk.
        for (int count = 1; count <= 4; count++)
        {
            var body = new byte[5 * 1024 * 1024];
            calls.Add(
                count % 2 == 0 ? channel.PublishAsync("t", body).AsTask() : channel.BasicPublishAsync("amq.topic", "t", body).AsTask());
            Assert.Equal(count, Read((Connection)connection, outbox => outbox.Publishes.Written));
        }

        await Task.WhenAll(calls).InTime();
    }

    [Fact]
    public async Task Dropping_the_oldest_goes_on_through_segments_that_must_be_loaded_first()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        await LeaveBacklogAsync(rig);
        await rig.StopBrokerAsync();
        ConnectionFactory factory = DeviceFactory(rig);
        factory.MaxOutboxBytes = 10_000;
        factory.WhenOutboxFull = OutboxFullMode.DropOldest;
        var disk = new StalledDisk(DiskCall.Read);
        await using Connection device = disk.Connect(factory);
        IChannel channel = await device.CreateChannelAsync();

        Task publishing = Task.Run(() => PublishAllAsync(channel, "up", ["newest"]));
        await Eventually.Until(() => device.UnconfirmedCount < Backlog.Length, "the mapped segments were dropped");
        Assert.False(publishing.IsCompleted);
        disk.Release();
        await publishing.InTime();

        Assert.InRange(device.UnconfirmedCount, 2, 11);
        Assert.Empty(disk.CallsUnderLock);
    }

    [Theory]
    [InlineData(false)]
    [InlineData(true)]
    public void A_spare_segment_is_deleted_at_the_close_or_the_next_opening_and_is_no_torn_write(bool isKilled)
    {
        var files = new MemoryFileSystem();
        using var first = new Outbox(files, "outbox", "device", () => 1);
        first.Publishes.Save([1], new byte[10_000]);
        first.RunDiskJobs(default);
        Assert.Equal(2, Segments());

        if (!isKilled)
            first.PrepareToClose(default);
        Assert.Equal(isKilled ? 2 : 1, Segments());
        using var second = new Outbox(files, "outbox", "device", () => 2);

        Assert.Equal((1, 1, null), (Segments(), second.Publishes.Inherited, second.Publishes.TruncationNotice));

        int Segments() => files.ListFiles(Path.Combine("outbox", Outbox.PublishesName)).Count(name => Path.GetExtension(name) == ".log");
    }

    private static string[] Kilobytes(int first, int count) => [.. Enumerable.Range(first, count).Select(number => $"{number,1000}")];

    private static ConnectionFactory DeviceFactory(EmbeddedRig rig) => new()
    {
        HostName = "127.0.0.1",
        Port = rig.Port,
        ClientId = "device",
        DataDirectory = rig.Folder["device"],
        ContinuationTimeout = Eventually.Limit,
        CloseTimeout = TimeSpan.Zero,
    };

    private static async Task LeaveBacklogAsync(EmbeddedRig rig)
    {
        ConnectionFactory factory = DeviceFactory(rig);
        factory.Port = Ports.Reserve();
        await using IConnection offline = await factory.CreateConnectionAsync();
        await PublishAllAsync(await offline.CreateChannelAsync(), "up", Backlog);
    }

    private static async Task PublishAllAsync(IChannel channel, string topic, string[] bodies)
    {
        foreach (string body in bodies)
            await channel.PublishAsync(topic, body);
    }

    private static T Read<T>(Connection connection, Func<Outbox, T> read)
    {
        lock (connection.Runtime.Gate)
            return read(connection.Runtime.Core.Outbox);
    }
}
