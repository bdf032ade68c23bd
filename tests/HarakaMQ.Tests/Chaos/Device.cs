using HarakaMQ.Client;
using HarakaMQ.Client.Events;

namespace HarakaMQ.Tests.Chaos;

/// <summary>A client with an id and a folder, which connects anew each time that it wakes.</summary>
internal sealed class Device(Site site, string id, Action<string> fail, Action<string> blocked)
{
    public string Id => id;

    public async Task RunAsync(Func<IChannel, Task> work)
    {
        var factory = new ConnectionFactory
        {
            ClientId = id,
            DataDirectory = site.Rig.Processes.Folder[id],
            AccessKey = Keys.Admin,
            ContinuationTimeout = Eventually.Limit,
            RequestedConnectionTimeout = Eventually.Limit,
        };
        await using IConnection connection = await factory.CreateConnectionAsync(site.Addresses);
        connection.WarningAsync += (_, warning) => Complain(warning.Kind != WarningKind.SubscriptionsLapsed, warning.Text);
        connection.CallbackExceptionAsync += (_, thrown) => Complain(true, thrown.Exception.ToString());
        connection.ConnectionBlocked += (_, block) => blocked?.Invoke(block.Reason);
        await work(await connection.CreateChannelAsync());
        Assert.True(connection.IsOpen, $"'{id}' was closed: {connection.CloseReason}");
    }

    private Task Complain(bool isWrong, string text)
    {
        if (isWrong)
            fail($"'{id}' was told: {text}");
        return Task.CompletedTask;
    }
}
