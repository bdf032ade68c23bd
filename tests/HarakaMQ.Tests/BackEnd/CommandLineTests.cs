using System.Text.Json;
using HarakaMQ.Client;

namespace HarakaMQ.Tests.BackEnd;

public sealed class CommandLineTests
{
    [Fact]
    public async Task An_operator_keeps_a_history_reads_it_as_JSON_and_as_a_group_and_sees_both_in_the_metrics()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync(settings => settings.Http = "127.0.0.1:0");
        using var shell = new ProcessRig();
        Assert.Equal(
            ["Keeping 't.#' for 30 days, in up to 200,000,000 bytes."], await RunAsync("history keep t.# --for 30days --max-bytes 200MB"));
        await RunAsync("pub t.a 21°C --id truck --header unit=a=b --content-type text/plain --valid-for 1h");
        await (await rig.ConnectAsync("camera")).Channel.PublishAsync("t.b", new byte[] { 0xFF });

        JsonElement[] lines = [.. (await RunAsync("sub t.# --json --since start --count 2")).Select(line => JsonElement.Parse(line))];

        Assert.Equal(
            ("t.a", "21°C", "truck", """{"unit":"a=b"}""", "text/plain"),
            (lines[0].Text("topic"), lines[0].Text("body"), lines[0].Text("publisher"), lines[0].GetProperty("headers").GetRawText(),
                lines[0].Text("contentType")));
        Assert.Equal("/w==", lines[1].Text("bodyBase64"));
        Assert.Equal(["t.a 21°C"], await RunAsync($"sub t.a -v --group g --order-by Publisher --since {lines[0].Text("time")} --count 1"));
        Assert.Equal(
            ["'group:g' drops its oldest at 1,024 bytes."], await RunAsync("queue limit group:g --max-bytes 1Ki --when-full drop-oldest"));
        Assert.Matches("^ +2 .* 30 days .*  t.#$", (await RunAsync("history list"))[1]);
        Assert.Superset(
            new HashSet<string> { "haraka_groups 1", "haraka_history_messages 2" },
            (await rig.Web.TextAsync("/metrics")).Split('\n').ToHashSet());
        Assert.Equal(["Dropped the history of 't.#' and its 2 message(s)."], await RunAsync("history drop t.#"));

        Task<string[]> RunAsync(string line) => shell.RunAsync([.. line.Split(' '), "--broker", $"127.0.0.1:{rig.Port}"]);
    }

    [Fact]
    public async Task A_request_prints_its_reply_and_an_at_most_once_publish_arrives_before_the_command_ends()
    {
        await using EmbeddedRig rig = await EmbeddedRig.StartAsync();
        using var shell = new ProcessRig();
        string[] at = ["--broker", $"127.0.0.1:{rig.Port}"];
        (_, IChannel truck) = await rig.ConnectAsync("truck");
        await truck.ServeAsync("status", request => request.Body);
        Mailbox mailbox = await Mailbox.SubscribeAsync(truck, "position");

        Assert.Equal(["ping"], await shell.RunAsync(["request", "status", "ping", "--timeout", "100", .. at]));
        Assert.Contains("Nobody serves 'other'", await shell.FailAsync(1, ["request", "other", "--timeout", "100", .. at]));
        await shell.RunAsync(["pub", "position", "here", "--at-most-once", .. at]);
        Assert.Equal(["here"], await mailbox.TakeAsync(1));
    }

    [Theory]
    [InlineData("sub t --since 14:30:00", "must be as in 2h")]
    [InlineData("sub t --since 2999-01-01", "in the future")]
    [InlineData("sub t --order-by none", "needs --group")]
    [InlineData("pub t x --header unit", "a name, = and a value")]
    [InlineData("history keep t --for 30", "with its unit")]
    [InlineData("queue limit q", "or else --none")]
    public async Task A_bad_option_is_named(string line, string problem)
    {
        using var shell = new ProcessRig();

        Assert.Contains(problem, await shell.FailAsync(2, [.. line.Split(' '), "--broker", shell.Address]));
    }
}
