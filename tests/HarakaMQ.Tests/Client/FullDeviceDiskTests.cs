using System.Text;
using HarakaMQ.Client;
using HarakaMQ.Client.Api;
using HarakaMQ.Client.Api.Topics;
using HarakaMQ.Client.Core;
using HarakaMQ.Client.Core.GuaranteedDelivery;
using HarakaMQ.Client.Events;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Tests.Client;

/// <summary>A device restarts with a backlog and a nearly full control segment, and cannot create another segment.</summary>
public sealed class FullDeviceDiskTests
{
    private const int FirstSegmentBytes = 16 * 1024;

    // More than the control segment has room for.
    private static readonly string LongName = new('n', 250);
    private static readonly string[] Backlog = ProcessRig.Numbers(0, 100);

    [Theory]
    [InlineData("subscribe")]
    [InlineData("unsubscribe")]
    [InlineData("declare")]
    [InlineData("consume")]
    [InlineData("publish")]
    public async Task A_call_that_finds_the_disk_full_throws_and_the_backlog_is_still_sent(string call)
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        IChannel other = (await rig.ConnectAsync("other")).Channel;
        Mailbox sentByDevice = await Mailbox.SubscribeAsync(other, "up");
        await other.QueueDeclareAsync(LongName, durable: true, exclusive: false, autoDelete: false);
        await LeaveBacklogAsync(rig);
        var disk = new StalledDisk(DiskCall.Create) { IsFull = true };
        disk.Release();
        await using Connection device = disk.Connect(DeviceFactory(rig, rig.Port));
        IChannel channel = await device.CreateChannelAsync();

        await Assert.ThrowsAnyAsync<OutboxException>(() => CallAsync(channel, call).InTime());

        Assert.Equal((1, 1), Read(device, outbox => (outbox.Control.NextNumber, outbox.Publishes.NextNumber)));
        await channel.WaitForConfirmsAsync().InTime();
        Assert.Equal(Backlog, await sentByDevice.TakeAsync(Backlog.Length));

        disk.IsFull = false;
        await CallAsync(channel, call).InTime();
        await channel.WaitForConfirmsAsync().InTime();
        Assert.Empty(disk.CallsUnderLock);
    }

    [Fact]
    public async Task A_subscription_that_fits_the_control_segment_needs_no_free_disk()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        await LeaveBacklogAsync(rig);
        var disk = new StalledDisk(DiskCall.Create) { IsFull = true };
        disk.Release();
        await using Connection device = disk.Connect(DeviceFactory(rig, rig.Port));
        IChannel channel = await device.CreateChannelAsync();
        await Assert.ThrowsAsync<OutboxException>(() => CallAsync(channel, "subscribe").InTime());

        Mailbox received = await Mailbox.SubscribeAsync(channel, "down");
        await channel.PublishAsync("down", "fits");

        Assert.Equal(["fits"], await received.TakeAsync(1));
    }

    [Theory]
    [InlineData("subscribe")]
    [InlineData("unsubscribe")]
    [InlineData("publish")]
    public async Task A_call_that_waits_for_a_segment_throws_if_the_connection_ends(string call)
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        await LeaveBacklogAsync(rig);
        var disk = new StalledDisk(DiskCall.Create);
        await using Connection device = disk.Connect(DeviceFactory(rig, Ports.Reserve()));
        Task calling = CallAsync(await device.CreateChannelAsync(), call);
        await disk.Blocked.InTime();

        device.Runtime.End(new ShutdownEventArgs(ShutdownInitiator.Peer, Constants.ConnectionForced, "Superseded"));
        disk.Release();

        await Assert.ThrowsAsync<AlreadyClosedException>(() => calling.InTime());
    }

    [Fact]
    public async Task An_ack_that_cannot_be_written_throws()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        await LeaveBacklogAsync(rig);
        var disk = new StalledDisk(DiskCall.Create) { IsFull = true };
        disk.Release();
        IChannel other = (await rig.ConnectAsync("other")).Channel;
        await other.QueueDeclareAsync("q", durable: true, exclusive: false, autoDelete: false);
        await using Connection device = disk.Connect(DeviceFactory(rig, rig.Port));
        IChannel channel = await device.CreateChannelAsync();
        var consumer = new AsyncEventingBasicConsumer(channel);
        int acked = 0;
        var failure = new TaskCompletionSource<Exception>(TaskCreationOptions.RunContinuationsAsynchronously);
        consumer.ReceivedAsync += async (_, delivery) =>
        {
            if (await Record.ExceptionAsync(async () => await channel.BasicAckAsync(delivery.DeliveryTag, multiple: false)) is { } error)
                failure.TrySetResult(error);
            else
                acked++;
        };
        await channel.BasicConsumeAsync("q", autoAck: false, consumer);
        long writtenBefore = Read(device, outbox => outbox.Control.Written);

        foreach (string body in Backlog)
            await other.BasicPublishAsync("", "q", Encoding.UTF8.GetBytes(body));

        Assert.IsType<AlreadyClosedException>(await failure.Task.InTime());
        Assert.Equal(Read(device, outbox => outbox.Control.Written) - writtenBefore, acked);
    }

    [Fact]
    public async Task An_expired_messages_ack_that_cannot_be_written_ends_the_connection_with_the_cause()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        await LeaveBacklogAsync(rig);
        var disk = new StalledDisk(DiskCall.Create) { IsFull = true };
        disk.Release();
        IChannel other = (await rig.ConnectAsync("other")).Channel;
        await using Connection device = disk.Connect(DeviceFactory(rig, rig.Port));
        IMessageStream stream = await (await device.CreateChannelAsync()).SubscribeAsync("down");
        await device.Runtime.AllConfirmedAsync().InTime();
        PrefetchBuffer buffer = ((Subscription)stream).PrefetchBuffer;
        foreach (string body in Backlog)
            await other.PublishAsync("down", Encoding.UTF8.GetBytes(body), new PublishOptions { ExpiresAfter = TimeSpan.FromHours(1) });
        await Eventually.Until(() => Read(device, _ => buffer.WaitingBytes) > Backlog.Length * Backlog[0].Length, "they had arrived");

        // As a reader would that comes two hours later.
        device.Runtime.ChangeOrEnd(buffer, (core, it) => core.Consumers.TryTake(it, DeviceClock.Now + TimeSpan.FromHours(2), out _));

        var ended = await Assert.ThrowsAsync<AlreadyClosedException>(async () =>
        {
            await foreach (Message message in stream)
                Assert.NotEmpty(message.Topic);
        }).InTime();
        Assert.Contains("because its outbox", ended.Message);
    }

    [Fact]
    public async Task A_failure_of_the_core_is_not_blamed_on_the_outbox()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        var disk = new StalledDisk(DiskCall.Other);
        disk.Release();
        await using Connection device = disk.Connect(DeviceFactory(rig, rig.Port));

        // A result of no command at all makes the runtime throw.
        device.Runtime.ChangeOrEnd(0, (core, _) =>
        {
            core.Results.Enqueue(null);
            core.Commands.ReleaseAll();
        });

        Assert.Contains("stopped on a NullReferenceException", (await device.Runtime.Ended.InTime()).ReplyText);
    }

    // On another thread, because a call blocks while it waits for a segment.
    private static Task CallAsync(IChannel channel, string call) => Task.Run(() => call switch
    {
        "subscribe" => channel.SubscribeAsync(LongName),
        "unsubscribe" => channel.UnsubscribeAsync(LongName),
        "declare" => channel.QueueDeclareAsync(LongName, durable: true, exclusive: false, autoDelete: false),
        "consume" => channel.BasicConsumeAsync(LongName, autoAck: true, new AsyncEventingBasicConsumer(channel)),
        _ => channel.PublishAsync("large", new byte[FirstSegmentBytes]).AsTask(),
    });

    private static ConnectionFactory DeviceFactory(EmbeddedRig rig, int port) => new()
    {
        HostName = "127.0.0.1",
        Port = port,
        ClientId = "device",
        DataDirectory = rig.Folder["device"],
        WhenOutboxFull = OutboxFullMode.Throw,
        ContinuationTimeout = Eventually.Limit,
        CloseTimeout = TimeSpan.Zero,
    };

    private static async Task LeaveBacklogAsync(EmbeddedRig rig)
    {
        await using var offline = (Connection)await DeviceFactory(rig, Ports.Reserve()).CreateConnectionAsync();
        IChannel channel = await offline.CreateChannelAsync();
        foreach (string body in Backlog)
            await channel.PublishAsync("up", body);
        while (Read(offline, outbox => outbox.Control.UnconfirmedBytes) < FirstSegmentBytes - LongName.Length)
            await channel.UnsubscribeAsync("old");
    }

    private static T Read<T>(Connection connection, Func<Outbox, T> read)
    {
        lock (connection.Runtime.Gate)
            return read(connection.Runtime.Core.Outbox);
    }
}
