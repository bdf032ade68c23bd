using System.Text;
using HarakaMQ.Client;
using HarakaMQ.Client.Exceptions;

namespace Fleet;

internal static class Office
{
    /// <summary>A door that opened minutes after it was asked to would be worse than one that stays shut.</summary>
    public static async Task UnlockAsync(string broker, int truck)
    {
        await using IConnection connection = await new ConnectionFactory().For(broker, id: null, inMemory: true).CreateConnectionAsync();
        IChannel channel = await connection.CreateChannelAsync();
        try
        {
            Message reply = await channel.RequestAsync($"trucks.{truck}.unlock", default, TimeSpan.FromSeconds(10));
            Console.WriteLine($"{reply.Publisher}: {Encoding.UTF8.GetString(reply.Body.Span)}");
        }
        catch (Exception error) when (error is NoResponderException or TimeoutException)
        {
            Console.WriteLine(error.Message);
        }
    }

    /// <summary>A service that is new today, and needs yesterday's readings too. It needs a history of them on the broker.</summary>
    public static async Task ReportAsync(string broker, int readings)
    {
        await using IConnection connection = await new ConnectionFactory().For(broker, id: null, inMemory: true).CreateConnectionAsync();
        IChannel channel = await connection.CreateChannelAsync();
        var sinceYesterday = new SubscribeOptions { Since = DateTimeOffset.UtcNow.AddDays(-1) };
        (Dictionary<string, double> odometers, int count) = ([], 0);
        await foreach (Message message in await channel.SubscribeAsync(Reading.Filter, sinceYesterday))
        {
            odometers[message.Publisher] = message.ReadJson(FleetJson.Default.Reading).Kilometres;
            if (++count % 500 == 0)
                Console.WriteLine($"By {count} readings of the history, {odometers.Count} trucks drove {odometers.Values.Sum()} km.");
            if (count == readings)
                return;
        }
    }
}
