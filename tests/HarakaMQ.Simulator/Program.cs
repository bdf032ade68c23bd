using System.Globalization;
using HarakaMQ.Simulator;

// dotnet run -c Release --project tests/HarakaMQ.Simulator -- FIRST_SEED COUNT
int first = args.Length > 0 ? int.Parse(args[0], CultureInfo.InvariantCulture) : 1;
int count = args.Length > 1 ? int.Parse(args[1], CultureInfo.InvariantCulture) : 5000;
int failed = 0;
Parallel.For(first, first + count, seed =>
{
    try
    {
        Scenarios.Topics(seed, Faults.All);
        Scenarios.Queues(seed, Faults.All);
        Scenarios.Wills(seed, Faults.All);
    }
    catch (Exception error)
    {
        Interlocked.Increment(ref failed);
        Console.WriteLine(error is BrokenPromiseException && count > 1 ? error.Message : $"Seed {seed}: {error}");
    }
});

Console.WriteLine($"{count - failed} passed, {failed} failed");
return failed == 0 ? 0 : 1;
