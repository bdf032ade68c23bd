using System.Globalization;
using Fleet;
using HarakaMQ.Broker;
using Microsoft.Extensions.Hosting;

// A haulier in small. Each part can be a process of its own, which takes an access key from HARAKA_KEY.
switch (args)
{
    case []:
        await RunAllAsync();
        return 0;
    case ["trucks", var broker, var trucks, var readings]:
        await Task.WhenAll(Enumerable.Range(1, Number(trucks)).Select(number => DriveAsync(broker, number, Number(readings))));
        return 0;
    case ["replica", var broker, var name, var database]:
        await Replica.Build(broker, name, database).RunAsync();
        return 0;
    case ["report", var broker]:
        await Office.ReportAsync(broker, int.MaxValue);
        return 0;
    default:
        Console.Error.WriteLine("Give nothing, or: trucks BROKER COUNT READINGS | replica BROKER NAME DATABASE | report BROKER");
        return 2;
}

static int Number(string text) => int.Parse(text, CultureInfo.InvariantCulture);

static async Task DriveAsync(string broker, int number, int readings)
{
    await using Truck truck = await Truck.StartAsync(broker, number, inMemory: false);
    await truck.DriveAsync(readings);
}

static async Task RunAllAsync()
{
    const int Trucks = 20;
    const int Readings = 25;
    DirectoryInfo folder = Directory.CreateTempSubdirectory("fleet");
    string database = Path.Combine(folder.FullName, "fleet.db");
    await using BrokerHost host = await BrokerHost.StartInMemoryAsync();
    await host.KeepHistoryAsync(Reading.Filter, TimeSpan.FromDays(7));
    string broker = host.EndPoint.ToString();
    Settings.AccessKey = null;

    IHost[] replicas = [.. Enumerable.Range(1, 3).Select(number => Replica.Build(broker, $"replica-{number}", database, inMemory: true))];
    await Task.WhenAll(replicas.Select(replica => replica.StartAsync()));
    Truck[] trucks = await Task.WhenAll(Enumerable.Range(1, Trucks).Select(number => Truck.StartAsync(broker, number, inMemory: true)));
    await Task.WhenAll(trucks.Select(truck => truck.DriveAsync(Readings)));
    while (Database.CountReadings(database) < Trucks * Readings)
        await Task.Delay(20);
    Console.WriteLine($"Three replicas stored {Trucks * Readings} readings of {Trucks} trucks.");

    await Office.UnlockAsync(broker, truck: 7);
    await Office.UnlockAsync(broker, truck: 99);
    await Office.ReportAsync(broker, Trucks * Readings);

    await Task.WhenAll(trucks.Select(truck => truck.DisposeAsync().AsTask()));
    await Task.WhenAll(replicas.Select(replica => replica.StopAsync()));
    Array.ForEach(replicas, replica => replica.Dispose());
    folder.Delete(recursive: true);
}
