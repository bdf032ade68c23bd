namespace HarakaMQ.Tests.Cli;

public sealed class BenchTests
{
    [Theory]
    [InlineData(true)]
    [InlineData(false)]
    public async Task Bench_reports_throughput_and_latency_and_leaves_nothing_behind(bool isEmbedded)
    {
        using var rig = new ProcessRig();
        string[] broker = isEmbedded ? [] : ["--broker", rig.Address];
        if (!isEmbedded)
            await rig.StartBrokerAsync();

        Haraka bench = rig.Start(["bench", "--count", "20", "--size", "2000", "--data", "scratch", "--timeout", "100", .. broker]);

        Assert.True(await bench.ExitAsync() == 0, bench.Errors);
        Assert.Collection(
            bench.Output,
            line => Assert.StartsWith("20 messages of 2,000 bytes", line),
            line => Assert.Matches(@"^Throughput: [\d,]+ msg/s", line),
            line => Assert.Matches(@"^Latency: p50 [\d,.]+ ms, p99 [\d,.]+ ms", line));
        Assert.Matches(@"(?m)^Throughput: \d+ of 20$", bench.Errors);
        Assert.Empty(Directory.GetFileSystemEntries(rig.Folder["scratch"]));
        if (!isEmbedded)
            Assert.Empty((await rig.StatusAsync()).GetProperty("queues").EnumerateArray());
    }
}
