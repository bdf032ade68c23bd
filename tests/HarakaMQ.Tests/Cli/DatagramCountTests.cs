namespace HarakaMQ.Tests.Cli;

/// <summary>
/// Runs alone: a machine that other tests starve for a second is a lossy link to the protocol, which then rightly resends.
/// </summary>
[CollectionDefinition(DisableParallelization = true)]
[Collection(typeof(DatagramCountTests))]
public sealed class DatagramCountTests
{
    [Fact]
    public async Task A_known_devices_pub_costs_two_datagrams_and_an_idle_publisher_none()
    {
        using var rig = new ProcessRig();
        using var relay = new Relay(rig.Port);
        await rig.StartBrokerAsync();
        string[] device = ["--id", "sensor", "--data", "sensor"];
        await rig.RunAsync(["pub", "t", "first contact", .. device]);

        await rig.RunAsync(["pub", "t", "21.5", "--broker", relay.Address, .. device]);
        await rig.RunAsync(["flush", "--broker", relay.Address, .. device]);
        Haraka idle = rig.Start(["pub", "t", "--lines", "--broker", relay.Address, .. device]);
        idle.Input.Close();

        Assert.Equal(0, await idle.ExitAsync());
        Assert.Equal((1, 1), (relay.Up, relay.Down));
    }
}
