using HarakaMQ.Client;

namespace Fleet;

internal sealed class Truck(IConnection connection, IChannel channel, int number) : IAsyncDisposable
{
    public static async Task<Truck> StartAsync(string broker, int number, bool inMemory)
    {
        IConnection connection = await new ConnectionFactory().For(broker, $"truck-{number}", inMemory).CreateConnectionAsync();
        IChannel channel = await connection.CreateChannelAsync();
        await channel.ServeAsync($"trucks.{number}.unlock", _ => "unlocked"u8.ToArray());
        return new Truck(connection, channel, number);
    }

    public async Task DriveAsync(int readings)
    {
        var reading = new Reading(Kilometres: 0, Litres: 400);
        for (int sent = 0; sent < readings; sent++)
        {
            await Task.Delay(Random.Shared.Next(100));
            reading = new Reading(reading.Kilometres + 0.5, reading.Litres - 0.15);
            await channel.PublishJsonAsync($"trucks.{number}.reading", reading, FleetJson.Default.Reading);

            // A position is soon out of date, so a lost one is not worth a place on any disk.
            await channel.PublishAsync($"trucks.{number}.position", "55.68,12.57"u8.ToArray(), new PublishOptions { AtMostOnce = true });
        }

        await channel.WaitForConfirmsAsync();
    }

    public ValueTask DisposeAsync() => connection.DisposeAsync();
}
