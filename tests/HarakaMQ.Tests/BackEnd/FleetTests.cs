using Microsoft.Data.Sqlite;
using static HarakaMQ.Tests.Rigs.ClusterRig;

namespace HarakaMQ.Tests.BackEnd;

public sealed class FleetTests
{
    private const int Trucks = 200;
    private const int Readings = 25;

    [Fact]
    public async Task The_sample_stores_each_reading_once_and_in_order_while_replicas_and_brokers_are_killed()
    {
        await using ClusterRig rig = await ClusterRig.StartAsync();
        string database = rig.Processes.Folder["fleet.db"];
        await UntilStatesAsync(rig.Members[0], "follower follower master");
        await rig.Processes.RunAsync("history", "keep", "trucks.#", "--for", "7d", "--broker", rig.Members[0].Address);
        Haraka[] replicas = await Task.WhenAll(Enumerable.Range(0, 3).Select(StartReplicaAsync));
        Haraka trucks = Start("trucks", rig.Members[0].Address, $"{Trucks}", $"{Readings}");

        await UntilRowsAsync(200);
        await replicas[0].KillAsync();
        Member master = await rig.MasterAsync();
        await master.Process.KillAsync();
        await UntilRowsAsync(1000);
        await Task.WhenAll(rig.StartAsync(master), replicas[1].KillAsync());
        replicas[0] = await StartReplicaAsync(0);
        await UntilRowsAsync(2500);
        await UntilStatesAsync(master, "follower follower master");
        await Task.WhenAll(rig.Others(master)[0].Process.KillAsync(), replicas[2].KillAsync());

        Assert.True(await trucks.ExitAsync() == 0, trucks.Errors);
        await UntilRowsAsync(Trucks * Readings);
        await Eventually.Until(
            async () => (await TryStatusAsync(master.Address))?.GetProperty("queues").EnumerateArray().Any(
                it => it.Text("name") == "group:ingest" && it.Number("ready") + it.Number("unacked") == 0) == true,
            "the group was drained");
        ILookup<string, double> odometers = Rows(database).ToLookup(row => row.Truck, row => row.Kilometres);
        Assert.Equal(Trucks, odometers.Count);
        Assert.All(odometers, truck => Assert.Equal(Enumerable.Range(1, Readings).Select(reading => reading * 0.5), truck));

        string whole = $"By {Trucks * Readings} readings of the history, {Trucks} trucks drove {Trucks * Readings / 2} km.";
        await Start("report", master.Address).UntilAsync(it => it.Output.Contains(whole), "it had reported");

        Haraka Start(params string[] arguments) =>
            rig.Processes.Own(new Haraka(rig.Processes.Folder, arguments, rig.Processes.Variables, program: "Fleet.dll"));

        async Task<Haraka> StartReplicaAsync(int index)
        {
            Haraka replica = Start("replica", rig.Members[index].Address, $"replica-{index}", database);
            await replica.UntilAsync(it => it.Output.Any(line => line.Contains("Application started")), "it had started");
            return replica;
        }

        Task UntilRowsAsync(int count) => Eventually.Until(
            async () =>
            {
                await Task.Delay(50);
                return Rows(database).Count >= count;
            },
            $"the database had {count} rows");
    }

    private static List<(string Truck, double Kilometres)> Rows(string database)
    {
        using var connection = new SqliteConnection($"Data Source={database};Pooling=false");
        connection.Open();
        using var exists = new SqliteCommand("SELECT 1 FROM sqlite_schema WHERE name = 'readings'", connection);
        if (exists.ExecuteScalar() is null)
            return [];

        using var select = new SqliteCommand("SELECT truck, kilometres FROM readings ORDER BY rowid", connection);
        using SqliteDataReader reader = select.ExecuteReader();
        return [.. reader.Cast<System.Data.IDataRecord>().Select(row => (row.GetString(0), row.GetDouble(1)))];
    }
}
