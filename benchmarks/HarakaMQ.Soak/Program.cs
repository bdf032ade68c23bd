using HarakaMQ.Soak;

if (args is [ConfirmProbe.Command, string address, string folder])
    return await ConfirmProbe.RunAsync(address, folder);

// dotnet run -c Release --project benchmarks/HarakaMQ.Soak -- [NAME]...
(string Name, string Title, long Size, Func<long, Task<Figure[]>> Run)[] soaks =
[
    ("alone", "Queued messages, each sent alone", 10_000_000, size => BacklogSoak.RunAsync(size, alone: true)),
    ("bulk", "Queued messages, sent in bulk", 10_000_000, size => BacklogSoak.RunAsync(size, alone: false)),
    ("fleet", "Connected devices, each with a key and a subscription", 10_000, size => FleetSoak.RunAsync((int)size)),
    ("stuck", "MB waiting for a stuck handler", 1000, StuckSoak.RunAsync),
    ("sleeper", "MB passing a subscriber that sleeps on one message in every 4 MB", 4000, SleeperSoak.RunAsync),
    ("asleep", "Sleeping subscribers of 100,000 messages", 5000, size => CrowdSoak.RunAsync((int)size, 100_000, sleep: true)),
    ("unread", "Connected subscribers that read none of 40,000", 2000, size => CrowdSoak.RunAsync((int)size, 40_000, sleep: false)),
    ("retained", "Retained topics, and wildcard subscriptions", 100_000, CommandSoak.SubscribeAsync),
    ("acks", "Messages held, and acknowledged in shuffled order", 60_000, CommandSoak.AckAsync),
    ("sites", "Sites on one hub, each with a backlog of 500 readings", 1000, size => SitesSoak.RunAsync((int)size)),
];
if (args.Except(soaks.Select(soak => soak.Name)).Any())
{
    Console.Error.WriteLine($"Name any of: {string.Join(' ', soaks.Select(soak => soak.Name))}");
    return 2;
}

bool isAnyOverLimit = false;
foreach ((string name, string title, long size, Func<long, Task<Figure[]>> run) in soaks.Where(it => args is [] || args.Contains(it.Name)))
{
    Figure[] tenth = await run(size / 10);
    Figure[] full = await run(size);
    Console.WriteLine($"| {title} | {size / 10:N0} | {size:N0} | Limit |\n| --- | --- | --- | --- |");
    foreach ((Figure small, Figure large) in tenth.Zip(full))
    {
        string verdict = large.Limit is null ? "" : $"{large.Limit:N0}, {(large.IsOverLimit ? "exceeded" : "kept")}";
        Console.WriteLine($"| {large.Name} | {small.Value:#,0.##} | {large.Value:#,0.##} | {verdict} |");
        isAnyOverLimit |= large.IsOverLimit;
    }

    Console.WriteLine();
}

return isAnyOverLimit ? 1 : 0;
