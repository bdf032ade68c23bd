using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.Tests.Security;

/// <summary>Clients that come once, each with a fresh folder and no id, lock out neither their key nor anyone else.</summary>
public sealed class ShortConnectionTests
{
    private const int Connections = Limits.MaxClientsPerKey + 100;

    [Theory]
    [InlineData(1)]
    [InlineData(3)]
    public void More_of_them_than_a_keys_quota_are_all_served_and_only_the_surplus_is_forgotten(int brokers)
    {
        var world = new World(1, brokers: brokers, isEncrypted: true);
        AccessKey key = world.Issue("job", ["#"], []);
        var named = new Device(world, "named") { Key = key };
        ConnectOnce(world, named);
        BrokerMachine down = world.Brokers.FirstOrDefault(broker => broker != world.Broker);
        down?.Kill();

        // The simulator compares every client after each cut, which at this size takes minutes.
        world.IsForgivingBackups = true;
        var device = new Device(world, "short") { ClientId = null, Key = key, Given = [world.Broker.Host] };
        for (int connection = 0; connection < Connections; connection++)
            ConnectOnce(world, device);

        world.RunFor(TimeSpan.FromMinutes(5));
        Assert.Equal(1 + (down is null ? Limits.MaxClientsPerKey : Connections), world.Broker.State.Clients.Count);
        down?.Start();
        world.RunFor(TimeSpan.FromMinutes(1));
        Assert.Equal(1 + Limits.MaxClientsPerKey, world.Broker.State.Clients.Count);
        Assert.NotNull(world.Broker.State.FindClient(named.ScopedId));
        Assert.NotNull(world.Broker.State.FindClient(device.ScopedId));
    }

    [Fact]
    public void Without_keys_they_do_not_fill_the_brokers_table()
    {
        var world = new World(1, configure: options => options with { MaxClients = 100 });
        var device = new Device(world, "short") { ClientId = null };

        for (int connection = 0; connection < 300; connection++)
        {
            ConnectOnce(world, device);
            world.RunFor(TimeSpan.FromSeconds(5));
        }
    }

    [Fact]
    public void Clients_with_ids_still_have_only_their_keys_quota()
    {
        var world = new World(1, isEncrypted: true);
        var device = new Device(world, "fleet");
        for (int connection = 0; connection < Limits.MaxClientsPerKey; connection++)
        {
            device.ClientId = $"device-{connection}";
            ConnectOnce(world, device);
        }

        world.RunFor(TimeSpan.FromSeconds(2));
        device.ClientId = "one-too-many";
        Publish(device);
        world.RunFor(TimeSpan.FromMinutes(5));

        Assert.Contains("as many clients as it can", device.Core.BlockedBy);
    }

    private static void Publish(Device device)
    {
        device.Disk.Wipe();
        device.Start();
        device.Run(() => device.Core.Commands.Publish(new Envelope("t"), "done"u8));
    }

    private static void ConnectOnce(World world, Device device)
    {
        Publish(device);
        world.RunUntil(() => device.IsSettled, "its message was confirmed");
        device.Kill();
        world.RunFor(TimeSpan.FromMilliseconds(5));
    }
}
