using System.Globalization;

namespace HarakaMQ.Upgrade.Rigs;

/// <summary>A reading as a subscriber got it.</summary>
internal readonly record struct Arrival(string Publisher, int Number, bool IsRedelivered = false)
{
    public static IEnumerable<Arrival> Range(string publisher, int first, int count) =>
        Enumerable.Range(first, count).Select(number => new Arrival(publisher, number));
}

/// <summary>One run of <c>HarakaMQ.Load</c>, whose <c>Program.cs</c> lists the commands. Runs with one id share a folder.</summary>
/// <remarks>One that sleeps gets a lease that outlasts the test, so that what it holds stays its own however slow the machine is.</remarks>
internal sealed class Client(Site site, Release release, string id, Broker[] brokers, bool sleeps = false)
{
    private int _commands;

    public string Id => id;

    public Child Process { get; } = site.Start(release, Child.Load, [
        string.Join(',', brokers.Select(broker => broker.Address)), id, site[$"client-{id}"], sleeps ? "600" : "20",
        .. site.Key is null ? Array.Empty<string>() : [site.Key]]);

    public Arrival[] Arrivals => [.. Lines("got ").Select(line => line.Split(' ')).Select(ParseArrival)];

    public int ArrivalCount => Lines("got ").Count();

    /// <summary>Runs the commands in turn, and returns the number of the next reading that the client would publish.</summary>
    public async Task<int> DoAsync(params string[] commands)
    {
        foreach (string command in commands)
            await Process.Input.WriteLineAsync(command);
        _commands += commands.Length;
        await Process.UntilAsync(() => Lines("done ").Count() == _commands, $"{id} had done '{string.Join("; ", commands)}'");
        return int.Parse(Lines("done ").Last().Split(' ')[1], CultureInfo.InvariantCulture);
    }

    public Task UntilArrivedAsync(int count) => Process.UntilAsync(
        () =>
        {
            AssertNoWarning();
            return ArrivalCount >= count;
        },
        $"{id} had {count} messages");

    /// <summary>Runs last commands, and closes the connection.</summary>
    public async Task FinishAsync(params string[] commands)
    {
        if (commands.Length > 0)
            await DoAsync(commands);
        Process.Input.Close();
        await Process.SucceedAsync();
        AssertNoWarning();
    }

    /// <summary>Waits for so many messages, closes, and returns all that came.</summary>
    public async Task<Arrival[]> CollectAsync(int count)
    {
        await UntilArrivedAsync(count);
        await FinishAsync("confirm");
        return Arrivals;
    }

    private static Arrival ParseArrival(string[] words) =>
        new(words[1], int.Parse(words[2], CultureInfo.InvariantCulture), IsRedelivered: words is [.., "again"]);

    private void AssertNoWarning() => Assert.True(Process.Errors.Length == 0, $"A client warned: {Process}");

    private IEnumerable<string> Lines(string start) => Process.Output.Where(line => line.StartsWith(start, StringComparison.Ordinal));
}
