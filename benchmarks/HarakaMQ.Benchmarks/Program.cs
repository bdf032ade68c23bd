using System.Runtime.InteropServices;
using HarakaMQ.Benchmarks;
using HarakaMQ.Peers;

if (args is not ([] or ["cluster"]))
{
    Console.Error.WriteLine("Give no argument for one broker, or 'cluster' for three.");
    return 2;
}

if (RabbitMqServer.Program is null)
{
    Console.Error.WriteLine(RabbitMqServer.HowToInstall);
    return 2;
}

Console.WriteLine($"{Environment.ProcessorCount} cores, {RuntimeInformation.OSArchitecture}, {RuntimeInformation.FrameworkDescription}");
Console.WriteLine(
    $"One publisher, one subscriber, {Round.BodyBytes}-byte bodies, {Workload.Rounds} rounds of {Round.Messages:N0} after warm-up.\n");
Report.Begin();
bool[] met = args is [] ? await StandaloneBenchmark.RunAsync() : await ClusterBenchmark.RunAsync();
return met.All(target => target) ? 0 : 1;
