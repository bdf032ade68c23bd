using HarakaMQ.Client;
using HarakaMQ.Client.Events;
using HarakaMQ.Client.Exceptions;

namespace HarakaMQ.Tests.Client;

/// <summary>A truck's key is for <c>truck.#</c>, and it publishes to <c>trucks.1</c>.</summary>
public sealed class RefusedMessageTests : IAsyncLifetime
{
    private readonly EmbeddedRig _rig = new();
    private readonly string _wrongKey = Keys.Issue("truck", ["truck.#"], []);

    public async ValueTask InitializeAsync() =>
        await _rig.StartBrokerAsync(settings => settings.SecretFile = Keys.WriteSecret(_rig.Folder));

    public ValueTask DisposeAsync() => _rig.DisposeAsync();

    [Fact]
    public async Task An_earlier_runs_refusal_is_thrown_by_the_next_wait_and_by_no_later_run()
    {
        (IConnection offline, IChannel channel) = await ConnectAsync(it => (it.Port, it.CloseTimeout) = (Ports.Reserve(), TimeSpan.Zero));
        await channel.PublishAsync("trucks.1", "reading");
        await offline.DisposeAsync();

        (IConnection online, channel) = await ConnectAsync();
        var refusal = await Assert.ThrowsAsync<CommandRefusedException>(() => channel.WaitForConfirmsAsync());
        await online.DisposeAsync();
        (IConnection later, channel) = await ConnectAsync();
        await channel.WaitForConfirmsAsync();

        Assert.Matches("1 command.s. of an earlier run.*--publish 'trucks.1'.*stay in the outbox", refusal.Message);
        Assert.Equal((1, 0), (later.RefusedCount, later.UnconfirmedCount));
    }

    [Theory]
    [InlineData("awaited", 0)]
    [InlineData("nacked", 0)]
    [InlineData("unheard", 1)]
    [InlineData("unconfirmed", 1)]
    public async Task A_rabbitmq_publish_is_kept_unless_the_app_gets_it_back(string how, int kept)
    {
        IConnection connection = (await ConnectAsync()).Connection;
        IChannel channel = await connection.CreateChannelAsync(new CreateChannelOptions(how != "unconfirmed", how == "awaited"));
        if (how == "nacked")
            channel.BasicNacksAsync += (_, _) => Task.CompletedTask;

        Exception error = await Record.ExceptionAsync(async () => await channel.BasicPublishAsync("amq.topic", "trucks.1", new byte[1]));
        await Eventually.Until(() => connection.UnconfirmedCount == 0, "it was refused");

        Assert.Equal((kept, how == "awaited", true), (connection.RefusedCount, error is not null, channel.IsClosed));
    }

    [Fact]
    public async Task A_blocking_program_that_waits_for_its_confirms_gets_them_back()
    {
        IConnection connection = (await ConnectAsync()).Connection;
        using IModel model = connection.CreateModel();
        model.ConfirmSelect();
        model.BasicPublish("amq.topic", "truck.1", null, new byte[1]);
        await Task.Run(() => model.WaitForConfirmsOrDie(Eventually.Limit));

        model.BasicPublish("amq.topic", "trucks.1", null, new byte[1]);
        await Assert.ThrowsAsync<AlreadyClosedException>(() => Task.Run(() => model.WaitForConfirmsOrDie(Eventually.Limit)));
        await Eventually.Until(() => connection.UnconfirmedCount == 0, "it was refused");

        Assert.Equal(0, connection.RefusedCount);
    }

    [Fact]
    public async Task They_count_towards_the_limit_and_a_publish_does_not_wait_for_them_in_vain()
    {
        IChannel channel = (await ConnectAsync(it => it.MaxOutboxBytes = 10_000)).Channel;

        var full = await Assert.ThrowsAsync<OutboxFullException>(async () =>
        {
            for (int published = 0; published < 100; published++)
                await channel.PublishAsync("trucks.1", new byte[1000]).AsTask().InTime();
        });

        Assert.Contains("10 refused messages fill the outbox", full.Message);
    }

    [Theory]
    [InlineData("refused/0000000001", "Lost: The refused messages")]
    [InlineData("publishes/0000000001.log", "Lost: The message(s) in")]
    public async Task A_damaged_outbox_opens_only_with_RepairOutbox_which_says_what_was_lost(string file, string loss)
    {
        (IConnection first, IChannel channel) = await ConnectAsync(it => it.CloseTimeout = TimeSpan.Zero);
        await channel.PublishAsync("trucks.1", "damaged");
        await Assert.ThrowsAsync<CommandRefusedException>(() => channel.WaitForConfirmsAsync());
        await first.SuspendAsync();
        await channel.PublishAsync("truck.1", "damaged");
        await channel.PublishAsync("truck.1", "whole");
        await _rig.StopBrokerAsync();
        await first.DisposeAsync();
        byte[] bytes = File.ReadAllBytes(_rig.Folder[$"truck/{file}"]);
        bytes[bytes.AsSpan().LastIndexOf("damaged"u8)] ^= 1;
        File.WriteAllBytes(_rig.Folder[$"truck/{file}"], bytes);

        Assert.Contains("RepairOutbox", (await Assert.ThrowsAsync<OutboxException>(() => ConnectAsync())).Message);
        IConnection repaired = (await ConnectAsync(it => it.RepairOutbox = true)).Connection;
        var warned = new TaskCompletionSource<WarningEventArgs>(TaskCreationOptions.RunContinuationsAsynchronously);
        repaired.WarningAsync += (_, warning) => Task.FromResult(warned.TrySetResult(warning));

        Assert.Equal(WarningKind.OutboxRepaired, (await warned.Task.InTime()).Kind);
        Assert.Contains(loss, (await warned.Task).Text);
        Assert.Equal(2, repaired.RefusedCount + repaired.UnconfirmedCount);
        Assert.Equal(bytes, File.ReadAllBytes(_rig.Folder[$"truck/damaged/1/{file}"]));
    }

    private Task<(IConnection Connection, IChannel Channel)> ConnectAsync(Action<ConnectionFactory> configure = null) =>
        _rig.ConnectAsync("truck", factory =>
        {
            factory.AccessKey = _wrongKey;
            configure?.Invoke(factory);
        });
}
