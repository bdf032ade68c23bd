namespace HarakaMQ.Upgrade.Rigs;

/// <summary>Three founding members, each of either release.</summary>
internal sealed class Cluster(params Broker[] members)
{
    public Cluster(Site site)
        : this(new Broker(site, "a"), new Broker(site, "b"), new Broker(site, "c"))
    {
    }

    public Broker[] Members => members;

    public async Task StartAsync(params Release[] releases)
    {
        foreach ((Broker member, Release release) in members.Zip(releases))
            await member.StartAsync(release, members);
        foreach (Broker member in members)
            await UntilInStepAsync(member);
    }

    /// <summary>Starts a stopped member, and waits as an operator would before going on to the next.</summary>
    public async Task RejoinAsync(Broker member, Release release)
    {
        await member.StartAsync(release, members);
        await UntilInStepAsync(member);
    }

    public async Task RestartAsync(Broker member, Release release, bool kills = false)
    {
        await member.StopAsync(kills);
        await RejoinAsync(member, release);
    }

    public async Task<Broker> FindMasterAsync()
    {
        Broker running = members.First(member => !member.Process.HasEnded);
        Status status = await running.UntilAsync(it => it.Master is not null, "there was a master");
        return members.Single(member => member.Name == status.Master);
    }

    /// <summary>Waits until every member reports the same queues with the same counts, which needs the clients to be idle.</summary>
    public Task UntilAgreedAsync() => Eventually.Until(
        async () =>
        {
            QueueStatus[] first = (await members[0].StatusAsync()).Queues;
            foreach (Broker member in members[1..])
            {
                Status status = await member.StatusAsync();
                if (!first.SequenceEqual(status.Queues))
                    return false;
            }

            return true;
        },
        "all members had the same queues");

    private static Task<Status> UntilInStepAsync(Broker member) => member.UntilAsync(
        status => status.Master is not null && status.Members.Any(it => it.Name == member.Name && it.IsInStep),
        $"{member.Name} was in step");
}
