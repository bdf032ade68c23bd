using HarakaMQ.Broker.Repair;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Repair;

namespace HarakaMQ.Tests.Broker;

/// <summary>A folder whose files have lost their content is damaged. One whose first start was interrupted is not.</summary>
public sealed class EmptiedFolderTests
{
    [Theory]
    [InlineData("", false)]
    [InlineData("", true)]
    [InlineData("log", false)]
    [InlineData("log", true)]
    public void A_broker_whose_files_were_emptied_names_the_damage_at_every_start_until_it_is_repaired(string folder, bool keepsLengths)
    {
        var world = new World(1);
        world.Publish(["a"], count: 10);
        world.Settle();
        world.Broker.Kill();
        Empty(world.Broker.Disk, folder, keepsLengths);

        for (int start = 0; start < 2; start++)
            Assert.Contains("0000000001.log' is damaged", Assert.Throws<StorageDamagedException>(world.Broker.Start).Message);

        var findings = new Findings(world.Broker.Disk, "data");
        var salvage = new BrokerSalvage(findings, world.Broker.Date);
        salvage.Check("scratch");
        Assert.NotEmpty(findings.Damage);
        Assert.NotEmpty(findings.Losses);
        salvage.Repair();
        world.Broker.Start();
        Subscriber subscriber = world.Subscribe("b");
        world.AddPublisher().Publish("b");
        world.Settle();
        Assert.Single(subscriber.Received);
    }

    [Theory]
    [InlineData("")]
    [InlineData("log")]
    [InlineData("cuts")]
    [InlineData("foreign")]
    public void A_member_does_not_go_on_as_if_an_emptied_log_had_promised_nothing(string folder)
    {
        var world = new World(1, brokers: 3);
        world.Publish(["a"], count: 10);
        world.Settle();
        world.Brokers[0].Kill();
        Empty(world.Brokers[0].Disk, folder, keepsLengths: false);

        Assert.Throws<StorageDamagedException>(world.Brokers[0].Start);
    }

    [Fact]
    public void A_broker_starts_however_often_its_first_start_was_interrupted()
    {
        for (int seed = 1; seed <= 1000; seed++)
        {
            var world = new World(seed);
            BrokerMachine broker = world.AddBroker("new");
            for (int crash = 0; crash < 4; crash++)
            {
                broker.Disk.OperationsUntilCrash = world.Random.Next(crash == 0 ? 30 : 12);
                broker.Start();
                broker.Kill(cutPower: world.Random.Chance(0.7));
            }

            broker.Start();
            Assert.True(broker.IsRunning, $"Seed {seed}");
        }
    }

    private static void Empty(Disk disk, string folder, bool keepsLengths)
    {
        foreach (string path in disk.Paths.Where(path => path.StartsWith(Path.Combine("data", folder), StringComparison.Ordinal)))
        {
            using IFile file = disk.Open(path);
            if (keepsLengths)
                file.Write(0, new byte[file.Length]);
            else
                file.Truncate(0);
        }
    }
}
