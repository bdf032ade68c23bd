using System.Runtime.InteropServices;
using HarakaMQ.Benchmarks;
using HarakaMQ.Peers;

const double TimesRabbitMq = 4;
const double MaxDatagrams = 700;

// Rounds vary by more than this, so a smaller difference is no difference.
const double AsFast = 0.9;

if (RabbitMqServer.Program is null)
{
    Console.Error.WriteLine(RabbitMqServer.HowToInstall);
    return 2;
}

Console.WriteLine($"{Environment.ProcessorCount} cores, {RuntimeInformation.OSArchitecture}, {RuntimeInformation.FrameworkDescription}");
Console.WriteLine(
    $"One publisher, one subscriber, {Round.BodyBytes}-byte bodies, {Workload.Rounds} rounds of {Round.Messages:N0} after warm-up.\n");
Console.WriteLine("| Broker | Median msg/s | Slowest round | Fastest round |\n| --- | ---: | ---: | ---: |");

Rates rabbit;
await using (RabbitMqPeer peer = await RabbitMqPeer.StartAsync())
{
    await Workload.WarmUpAsync(peer);
    Print(peer.Name, rabbit = await Workload.MeasureAsync(peer));
}

await using HarakaPeer haraka = await HarakaPeer.StartAsync();
await Workload.WarmUpAsync(haraka);
long datagramsBefore = await haraka.CountDatagramsAsync();
Rates ours = await Workload.MeasureAsync(haraka);
double datagrams = (await haraka.CountDatagramsAsync() - datagramsBefore) / (double)Workload.Rounds;
Print(haraka.Name, ours);

(Rates small, Rates large) = await Workload.MeasureBacklogAsync(haraka);
Print("HarakaMQ taking in a backlog of 10,000", small);
Print("HarakaMQ taking in a backlog of 1,000,000", large);

Console.WriteLine();
bool[] met =
[
    Check($"{ours.Median / rabbit.Median:F1} times RabbitMQ", $"at least {TimesRabbitMq}", ours.Median >= TimesRabbitMq * rabbit.Median),
    Check($"{datagrams:F0} datagrams a round", $"at most {MaxDatagrams}", datagrams <= MaxDatagrams),
    Check(
        $"The large backlog goes in at {large.Median / small.Median:F2} times the rate of the small", $"at least {AsFast}",
        large.Median >= AsFast * small.Median),
];
return met.All(target => target) ? 0 : 1;

static void Print(string name, Rates rates) =>
    Console.WriteLine($"| {name} | {rates.Median:N0} | {rates.Slowest:N0} | {rates.Fastest:N0} |");

static bool Check(string figure, string target, bool met)
{
    Console.WriteLine($"{(met ? "Met" : "MISSED")}: {figure} (target: {target}).");
    return met;
}
