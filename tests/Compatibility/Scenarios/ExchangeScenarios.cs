using System.Text;

namespace Compatibility;

public sealed class ExchangeScenarios(Server server) : Scenario(server)
{
    [Fact]
    public async Task Exchanges_that_are_bound_in_a_circle_give_each_queue_one_copy()
    {
        (string first, string last) = (await DeclareAsync("first"), await DeclareAsync("last"));
        await Channel.ExchangeDeclareAsync(Name("a"), "topic");
        await Channel.ExchangeDeclareAsync(Name("b"), "fanout");
        await Channel.ExchangeDeclareAsync(Name("c"), "direct");
        await Channel.ExchangeBindAsync(Name("b"), Name("a"), "x.*");
        await Channel.ExchangeBindAsync(Name("c"), Name("b"), "");
        await Channel.ExchangeBindAsync(Name("a"), Name("c"), "x.1");
        await Channel.QueueBindAsync(first, Name("a"), "#");
        await Channel.QueueBindAsync(first, Name("b"), "");
        await Channel.QueueBindAsync(last, Name("c"), "x.1");

        foreach (string key in new[] { "x.1", "x.2", "y.1" })
            await PublishAsync(Name("a"), key, key);
        await Channel.ExchangeUnbindAsync(Name("c"), Name("b"), "");
        await PublishAsync(Name("a"), "x.1", "unbound");

        Assert.Equal(("x.1 x.2 y.1 unbound", "x.1"), (await DrainAsync(first), await DrainAsync(last)));
        await RefusedAsync(404, "NOT_FOUND - no exchange", channel => channel.ExchangeBindAsync(Name("none"), Name("a"), ""));
        await RefusedAsync(403, "ACCESS_REFUSED", channel => channel.ExchangeBindAsync(Name("a"), "", ""));
        await RefusedAsync(406, "PRECONDITION_FAILED", channel => channel.ExchangeDeleteAsync(Name("c"), ifUnused: true));
    }

    [Fact]
    public async Task A_chain_of_auto_delete_exchanges_goes_with_its_last_queue()
    {
        string queue = await DeclareAsync("q");
        await Channel.ExchangeDeclareAsync(Name("a"), "fanout", autoDelete: true);
        await Channel.ExchangeDeclareAsync(Name("b"), "fanout", autoDelete: true);
        await Channel.ExchangeBindAsync(Name("b"), Name("a"), "");
        await Channel.QueueBindAsync(queue, Name("b"), "");

        await Channel.QueueDeleteAsync(queue);

        await RefusedAsync(404, "NOT_FOUND", channel => channel.ExchangeDeclarePassiveAsync(Name("a")));
    }

    [Theory]
    [InlineData(null, "both")]
    [InlineData("all", "both")]
    [InlineData("any", "both kind size")]
    public async Task A_headers_exchange_routes_by_values_whatever_their_width(string match, string expected)
    {
        string queue = await DeclareAsync("q");
        Dictionary<string, object> pattern = new() { ["kind"] = "report", ["size"] = 4, ["x-ignored"] = 1 };
        if (match is not null)
            pattern["x-match"] = match;
        await Channel.ExchangeDeclareAsync(Name("e"), "headers");
        await Channel.QueueBindAsync(queue, Name("e"), "unused", pattern);

        await SendAsync("both", new() { ["size"] = 4L, ["kind"] = "report", ["more"] = true });
        await SendAsync("kind", new() { ["kind"] = "report", ["size"] = "4" });
        await SendAsync("size", new() { ["size"] = (short)4 });
        await SendAsync("none", null);
        await Channel.QueueUnbindAsync(queue, Name("e"), "unused", pattern.Reverse().ToDictionary());
        await SendAsync("unbound", pattern);

        Assert.Equal(expected, await DrainAsync(queue));
        await RefusedAsync(406, "PRECONDITION_FAILED - Invalid x-match", channel =>
            channel.QueueBindAsync(queue, "amq.headers", "", new Dictionary<string, object> { ["x-match"] = "most" }));

        async Task SendAsync(string body, Dictionary<string, object> headers) =>
            await Channel.BasicPublishAsync(Name("e"), "", false, new BasicProperties { Headers = headers }, Encoding.UTF8.GetBytes(body));
    }

    [Fact]
    public async Task An_alternate_exchange_takes_what_matches_nothing_and_so_it_is_not_returned()
    {
        (string known, string rest) = (await DeclareAsync("known"), await DeclareAsync("rest"));
        await Channel.ExchangeDeclareAsync(Name("other"), "fanout");
        await Channel.ExchangeDeclareAsync(
            Name("e"), "direct", arguments: new Dictionary<string, object> { [Headers.AlternateExchange] = Name("other") });
        await Channel.QueueBindAsync(known, Name("e"), "known");
        await Channel.QueueBindAsync(rest, Name("other"), "");

        await PublishAsync(Name("e"), "known", "1");
        await Channel.BasicPublishAsync(Name("e"), "strange", mandatory: true, "2"u8.ToArray());

        Assert.Equal(("1", "2"), (await DrainAsync(known), await DrainAsync(rest)));
        await RefusedAsync(
            406, "PRECONDITION_FAILED - inequivalent arg 'alternate-exchange'", channel =>
                channel.ExchangeDeclareAsync(Name("e"), "direct"));
    }
}
