using System.Collections.Concurrent;
using HarakaMQ.Client;
using HarakaMQ.Client.Exceptions;

namespace HarakaMQ.Tests.Client;

public sealed class ConnectionTests
{
    [Fact]
    public async Task What_was_saved_offline_is_sent_by_a_later_run()
    {
        await using var rig = new EmbeddedRig();
        (IConnection offline, IChannel channel) = await rig.ConnectAsync("sensor", factory => factory.CloseTimeout = TimeSpan.Zero);
        await channel.SubscribeAsync("a", _ => { });
        await channel.PublishAsync("a", "saved");
        await channel.FlushAsync().InTime();
        await offline.DisposeAsync();

        (IConnection later, channel) = await rig.ConnectAsync("sensor");
        Assert.Equal(1, later.UnconfirmedCount);
        await rig.StartBrokerAsync();

        Assert.Equal(["saved"], await (await Mailbox.SubscribeAsync(channel, "a")).TakeAsync(1));
    }

    [Fact]
    public async Task Disposing_right_after_publishing_sends_everything()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        Mailbox mailbox = await Mailbox.SubscribeAsync((await rig.ConnectAsync("reader")).Channel, "#");
        (IConnection connection, IChannel channel) = await rig.ConnectAsync(
            null, factory => (factory.InMemoryOutbox, factory.DataDirectory, factory.CloseTimeout) = (true, null, Eventually.Limit));
        string[] bodies = ProcessRig.Numbers(0, 5000);

        foreach (string body in bodies)
            await channel.PublishAsync("a", body);
        await connection.DisposeAsync();

        Assert.Equal(bodies, await mailbox.TakeAsync(bodies.Length));
    }

    [Fact]
    public async Task Disposing_returns_with_a_dead_broker_and_a_stuck_handler()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        (IConnection connection, IChannel channel) = await rig.ConnectAsync(
            "stuck", factory => factory.CloseTimeout = TimeSpan.FromMilliseconds(100));
        var entered = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        await channel.SubscribeAsync("a", _ =>
        {
            entered.SetResult();
            return new TaskCompletionSource().Task;
        });
        await channel.PublishAsync("a", "x");
        await entered.Task.InTime();
        await rig.StopBrokerAsync();

        await connection.CloseAsync().InTime();

        Assert.False(connection.IsOpen);
    }

    [Fact]
    public async Task Events_tell_of_a_cut_link_and_its_return()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        using var relay = new Relay(rig.Port) { IsCut = true };
        (IConnection connection, IChannel channel) = await rig.ConnectAsync("roamer", factory => factory.Port = relay.Port);
        var events = new ConcurrentQueue<string>();
        connection.OnlineAsync += async (_, _) => events.Enqueue("online");
        connection.OfflineAsync += async (_, _) => events.Enqueue("offline");

        await channel.PublishAsync("a", "x");
        await Eventually.Until(() => !events.IsEmpty, "it noticed the cut");
        Assert.Equal((false, 1), (connection.IsOnline, connection.UnconfirmedCount));
        relay.IsCut = false;
        await channel.WaitForConfirmsAsync();

        await Eventually.Until(() => events.Count >= 2, "it noticed the return");
        Assert.Equal(["offline", "online"], events.Take(2));
    }

    [Fact]
    public async Task A_full_broker_blocks_and_a_full_outbox_makes_publishes_wait_in_order()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync(settings => settings.MaxDiskBytes = 200_000);
        (_, IChannel reader) = await rig.ConnectAsync("reader");
        await (await reader.SubscribeAsync("#")).DisposeAsync();
        await reader.WaitForConfirmsAsync();
        (IConnection connection, IChannel channel) = await rig.ConnectAsync("writer", factory => factory.MaxOutboxBytes = 50_000);
        var blocked = new TaskCompletionSource<string>(TaskCreationOptions.RunContinuationsAsynchronously);
        connection.ConnectionBlockedAsync += (_, why) => Task.FromResult(blocked.TrySetResult(why.Reason));
        string[] bodies = [.. ProcessRig.Numbers(0, 400).Select(body => body.PadRight(1000))];

        Task[] publishes = [.. bodies.Select(body => channel.PublishAsync("a", body).AsTask())];

        Assert.Contains("MaxDiskBytes", await blocked.Task.InTime());
        Assert.False(publishes[^1].IsCompleted);
        Assert.Equal(bodies, await (await Mailbox.SubscribeAsync(reader, "#")).TakeAsync(bodies.Length));
        await Task.WhenAll(publishes).InTime();
    }

    [Fact]
    public async Task A_full_outbox_throws_by_choice_and_a_wait_can_be_cancelled()
    {
        await using var rig = new EmbeddedRig();
        (_, IChannel throwing) = await rig.ConnectAsync(
            "throws", factory => (factory.MaxOutboxBytes, factory.WhenOutboxFull) = (10, OutboxFullMode.Throw));
        (IConnection connection, IChannel waiting) = await rig.ConnectAsync("waits", factory => factory.MaxOutboxBytes = 10);
        await throwing.PublishAsync("a", "fills the outbox");
        await waiting.PublishAsync("a", "fills the outbox");
        using var cancel = new CancellationTokenSource();

        Task wait = waiting.PublishAsync("a", new byte[1], cancel.Token).AsTask();
        await cancel.CancelAsync();

        Assert.Contains(
            "MaxOutboxBytes", (await Assert.ThrowsAsync<OutboxFullException>(async () => await throwing.PublishAsync("a", "x"))).Message);
        await Assert.ThrowsAnyAsync<OperationCanceledException>(wait.InTime);
        Assert.Equal(1, connection.UnconfirmedCount);
    }

    [Fact]
    public async Task Waiting_for_a_silent_broker_names_the_addresses_tried()
    {
        await using var rig = new EmbeddedRig();
        (IConnection connection, IChannel channel) = await rig.ConnectAsync(
            "a", factory => factory.ContinuationTimeout = TimeSpan.FromMilliseconds(200));
        await channel.PublishAsync("a", "x");

        var error = await Assert.ThrowsAsync<BrokerUnreachableException>(() => channel.WaitForConfirmsAsync().InTime());

        Assert.Contains($"127.0.0.1:{rig.Port}", error.Message);
        Assert.Equal(1, connection.UnconfirmedCount);
    }

    [Fact]
    public async Task A_dead_address_is_passed_over_for_the_next()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        var factory = new ConnectionFactory { InMemoryOutbox = true, ContinuationTimeout = Eventually.Limit };
        await using IConnection connection = await factory.CreateConnectionAsync([$"127.0.0.1:{Ports.Reserve()}", $"localhost:{rig.Port}"]);
        IChannel channel = await connection.CreateChannelAsync();

        await channel.PublishAsync("a", "x");
        await channel.WaitForConfirmsAsync();

        Assert.Equal(0, connection.UnconfirmedCount);
    }

    [Fact]
    public async Task The_older_of_two_clients_with_one_id_is_shut_down_with_the_reason()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        (IConnection older, IChannel channel) = await rig.ConnectAsync("twin");
        var shutdown = new TaskCompletionSource<ShutdownEventArgs>(TaskCreationOptions.RunContinuationsAsynchronously);
        older.ConnectionShutdownAsync += async (_, reason) => shutdown.SetResult(reason);
        await Mailbox.SubscribeAsync(channel, "#");

        await Mailbox.SubscribeAsync((await rig.ConnectAsync("twin", factory => factory.DataDirectory = rig.Folder["other"])).Channel, "#");

        Assert.Equal(ShutdownInitiator.Peer, (await shutdown.Task.InTime()).Initiator);
        Assert.Contains(
            "'twin'", (await Assert.ThrowsAsync<AlreadyClosedException>(async () => await channel.PublishAsync("a", "x"))).Message);
    }

    [Fact]
    public async Task A_folder_that_is_locked_or_holds_another_clients_messages_is_refused()
    {
        await using var rig = new EmbeddedRig();
        (IConnection first, IChannel channel) = await rig.ConnectAsync("owner", factory => factory.CloseTimeout = TimeSpan.Zero);
        await channel.PublishAsync("a", "x");

        var locked = await Assert.ThrowsAsync<OutboxException>(() => rig.ConnectAsync("owner"));
        await first.DisposeAsync();
        var foreign = await Assert.ThrowsAsync<OutboxException>(
            () => rig.ConnectAsync("other", factory => factory.DataDirectory = rig.Folder["owner"]));

        Assert.Contains("is locked", locked.Message);
        Assert.Contains("unsent commands of the client 'owner'", foreign.Message);
        Assert.Equal(1, (await rig.ConnectAsync("owner")).Connection.UnconfirmedCount);
    }

    [Fact]
    public async Task A_bad_setting_is_named()
    {
        await using var rig = new EmbeddedRig();

        Assert.Contains(
            "Port", (await Assert.ThrowsAsync<ArgumentException>(() => rig.ConnectAsync("a", factory => factory.Port = 0))).Message);
        Assert.Contains("ClientId", (await Assert.ThrowsAsync<ArgumentException>(() => rig.ConnectAsync(new string('x', 256)))).Message);
    }
}
