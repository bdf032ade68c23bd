using System.Collections.Concurrent;
using System.Text;
using HarakaMQ.Broker;
using HarakaMQ.Client;
using HarakaMQ.Client.Exceptions;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;

namespace HarakaMQ.Tests.BackEnd;

public sealed class RequestTests
{
    [Theory]
    [InlineData(false)]
    [InlineData(true)]
    public async Task Each_request_gets_its_own_reply_or_failure_across_members_with_no_right_to_answer(bool atMostOnce)
    {
        await using EmbeddedCluster cluster = await EmbeddedCluster.StartAsync();
        IChannel truck = await cluster.ConnectAsync("truck", 0, Keys.Issue("truck", [], ["trucks.7.*"]));
        IChannel office = await cluster.ConnectAsync("office", 1, Keys.Issue("office", ["trucks.#"], []));
        await truck.ServeAsync("trucks.7.*", request =>
            request.Topic == "trucks.7.echo" ? request.Body : throw new InvalidOperationException("The door is jammed."));
        await truck.WaitForConfirmsAsync().InTime();

        Message[] replies = await Task.WhenAll(ProcessRig.Numbers(0, 200).Select(body => AskAsync("trucks.7.echo", body)));

        Assert.Equal(ProcessRig.Numbers(0, 200), replies.Select(reply => reply.Text()));
        Assert.Equal(("trucks.7.echo", "truck/truck"), (replies[0].Topic, replies[0].Publisher));
        RequestFailedException failure = await Assert.ThrowsAsync<RequestFailedException>(() => AskAsync("trucks.7.unlock", ""));
        Assert.Equal("System.InvalidOperationException", failure.ExceptionType);
        Assert.EndsWith("The door is jammed.", failure.Message);
        await Assert.ThrowsAsync<NoResponderException>(() => AskAsync("trucks.8.echo", ""));
        Assert.Contains("--publish 'vans.1'", (await Assert.ThrowsAsync<CommandRefusedException>(() => AskAsync("vans.1", ""))).Message);

        Task<Message> AskAsync(string topic, string body) =>
            office.RequestAsync(topic, Encoding.UTF8.GetBytes(body), Eventually.Limit, new PublishOptions { AtMostOnce = atMostOnce });
    }

    [Theory]
    [InlineData(false)]
    [InlineData(true)]
    public async Task A_request_that_timed_out_behind_another_never_starts(bool atMostOnce)
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        (_, IChannel truck) = await rig.ConnectAsync("truck");
        (_, IChannel office) = await rig.ConnectAsync("office");
        (ConcurrentQueue<string> started, TaskCompletionSource free) = ([], new());
        await truck.ServeAsync("*", async request =>
        {
            started.Enqueue(request.Topic);
            await free.Task;
            return request.Body;
        });
        await truck.WaitForConfirmsAsync().InTime();
        var options = new PublishOptions { AtMostOnce = atMostOnce };
        Task slow = office.RequestAsync("slow", default, Eventually.Limit, options);
        await Eventually.Until(() => !started.IsEmpty, "the first had started");

        await Assert.ThrowsAsync<TimeoutException>(() => office.RequestAsync("unlock", default, TimeSpan.FromMilliseconds(200), options));
        free.SetResult();

        await Task.WhenAll(slow, office.RequestAsync("next", default, Eventually.Limit, options));
        Assert.Equal(["slow", "next"], started);
    }

    [Fact]
    public async Task A_hosts_handlers_have_a_scope_for_each_message_and_run_against_a_broker_in_memory()
    {
        await using BrokerHost broker = await BrokerHost.StartInMemoryAsync();
        HostApplicationBuilder builder = Host.CreateEmptyApplicationBuilder(null);
        ConcurrentQueue<string> ended = [];
        builder.Services.AddSingleton(ended).AddScoped<UnitOfWork>()
            .AddHarakaClient(factory => (factory.HostName, factory.InMemoryOutbox) = (broker.EndPoint.ToString(), true))
            .AddHarakaHandler<Handler>("orders")
            .AddHarakaRequestHandler<Handler>("stock");
        using IHost host = builder.Build();
        await host.StartAsync();
        IChannel channel = host.Services.GetRequiredService<IChannel>();

        await channel.ConfirmAsync("orders", "a", "b");
        await Eventually.Until(() => ended.Count == 2, "both scopes had ended");

        Assert.Equal("c", (await channel.RequestAsync("stock", "c"u8.ToArray(), Eventually.Limit)).Text());
        Assert.Equal(["a", "b", "c"], ended);
        await host.StopAsync().InTime();
    }

    private sealed class UnitOfWork(ConcurrentQueue<string> ended) : IDisposable
    {
        public string Work { get; set; } = "";

        public void Dispose() => ended.Enqueue(Work);
    }

    private sealed class Handler(UnitOfWork unit) : IMessageHandler, IRequestHandler
    {
        async Task IMessageHandler.HandleAsync(Message message, CancellationToken cancellationToken) => unit.Work += message.Text();

        async Task<ReadOnlyMemory<byte>> IRequestHandler.HandleAsync(Message request, CancellationToken cancellationToken) =>
            Encoding.UTF8.GetBytes(unit.Work += request.Text());
    }
}
