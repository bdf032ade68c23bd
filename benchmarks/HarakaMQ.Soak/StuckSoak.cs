using System.Diagnostics;
using HarakaMQ.Client;

namespace HarakaMQ.Soak;

/// <summary>Two subscribers get the same messages, and one of them never finishes its first.</summary>
internal static class StuckSoak
{
    private const int BodyBytes = 10_000;

    public static async Task<Figure[]> RunAsync(long megabytes)
    {
        using var testbed = new Testbed();
        await testbed.StartBrokerAsync();
        (IConnection publisher, IChannel sending) = await testbed.ConnectAsync("writer");
        (IConnection healthy, IChannel reading) = await testbed.ConnectAsync("healthy");
        var messages = new NumberedMessages(BodyBytes);
        await reading.SubscribeAsync("video", messages.Check);
        await reading.WaitForConfirmsAsync();
        await PassAsync();
        TimeSpan alone = await PassAsync();

        // This subscriber gets stuck because its output is a pipe that nobody reads.
        await testbed.SubscribeAndLeaveAsync("stuck", "video");
        Process stuck =
            testbed.Start(["sub", "video", "--broker", testbed.Address, "--id", "stuck", "--data", Path.Combine(testbed.Folder, "stuck")]);
        TimeSpan beside = await PassAsync();

        var entered = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        await sending.SubscribeAsync("last", _ => entered.TrySetResult() ? new TaskCompletionSource().Task : Task.CompletedTask);
        await sending.PublishAsync("last", new byte[1]);
        await entered.Task;
        await healthy.DisposeAsync();
        testbed.KillBroker();
        await sending.PublishAsync("unconfirmed", new byte[1]);
        var disposing = Stopwatch.StartNew();
        await publisher.DisposeAsync();
        return
        [
            new("Dispose with a dead broker and a stuck handler, s", disposing.Elapsed.TotalSeconds, Limit: 5),
            new("Broker's peak memory, MiB", testbed.PeakMiB, Limit: 150),
            new("Stuck subscriber's peak memory, MiB", Testbed.PeakOf(stuck), Limit: 150),
            new("The other subscriber's time, over its time alone", beside / alone),
        ];

        async Task<TimeSpan> PassAsync()
        {
            var clock = Stopwatch.StartNew();
            for (long sent = 0; sent < megabytes * 1_000_000 / BodyBytes; sent++)
                await messages.PublishAsync(sending, "video");
            await messages.UntilReceivedAsync();
            return clock.Elapsed;
        }
    }
}
