using HarakaMQ.Client;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

namespace Fleet;

/// <summary>One copy of the back end. Any number may run, and come and go.</summary>
internal static class Replica
{
    public static IHost Build(string broker, string name, string database, bool inMemory = false)
    {
        HostApplicationBuilder builder = Host.CreateApplicationBuilder();
        builder.Logging.SetMinimumLevel(inMemory ? LogLevel.Warning : LogLevel.Information);

        // The trucks of a replica that is killed go to the others after three keep-alives.
        builder.Services.AddHarakaClient(factory => factory.For(broker, name, inMemory).KeepAlive = TimeSpan.FromSeconds(2));
        builder.Services.AddSingleton(_ => new Database(database));
        builder.Services.AddHarakaHandler<ReadingHandler>(Reading.Filter, new SubscribeOptions
        {
            Group = "ingest",
            OrderBy = GroupOrder.Publisher,
            Attempts = SubscribeOptions.Unlimited,
            MaxRetryDelay = TimeSpan.FromSeconds(10),
        });
        return builder.Build();
    }

    private sealed class ReadingHandler(Database database) : IMessageHandler
    {
        public Task HandleAsync(Message message, CancellationToken cancellationToken) =>
            database.InsertAsync(message, message.ReadJson(FleetJson.Default.Reading), cancellationToken);
    }
}
