using System.Text;
using HarakaMQ.Broker.Hosting;
using HarakaMQ.Client;
using HarakaMQ.Client.Contracts.Properties;
using HarakaMQ.Client.Core;
using HarakaMQ.Client.Core.GuaranteedDelivery;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Fuzz;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Folders;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.Tests.Formats;

/// <summary>Writes the samples of the current version. The script <c>regenerate</c> beside this file runs it.</summary>
public sealed class SampleMaker
{
    internal const int Jobs = 12;

    private static readonly string[] MessageTargets =
        ["bundle", "command", "properties", "death-trail", "session-message", "session-header", "peer-message", "cut"];

    [Fact(Explicit = true)]
    public void Write_the_samples()
    {
        string parent = Environment.GetEnvironmentVariable("SAMPLES_FOLDER");
        Assert.SkipWhen(parent is null, "Run the script 'regenerate'.");
        string root = Path.Combine(parent, $"Version{FormatVersion.Current}");
        if (Directory.Exists(root))
            Directory.Delete(root, recursive: true);

        var samples = new Samples(root);
        var random = new SeededRandom(1);
        Secret secret = Secret.Create(random.NextId);
        Rule[] rules = [.. Enum.GetValues<Right>().SelectMany(right => Keys.Everything.Select(filter => Rule.Parse(right, filter)))];
        SecretFile.Write(samples["secret"], new Keyring([Secret.Create(random.NextId), secret]), replace: false);
        File.WriteAllText(samples["key"], secret.Issue("sample", new Rights(true, rules).ToBytes(), random.NextId).Reveal() + "\n");

        Save(samples, "broker", Live(samples, brokers: 1).World.Brokers[0]);
        (World cluster, Device sensor) = Live(samples, brokers: 3);
        foreach (BrokerMachine member in cluster.Brokers)
            Save(samples, $"member-{member.Name}", member);

        // With the brokers gone, these stay in the outbox: one from each of two runs.
        Publish(sensor, new Envelope("sensors.door"), "unsent 1");
        sensor.Kill();
        sensor.Start();
        Publish(sensor, new Envelope("sensors.door"), "unsent 2");
        cluster.RunFor(TimeSpan.FromSeconds(2));
        FolderFormat.Adopt(sensor.Disk, Device.Folder, Outbox.Contents);
        samples.Save("outbox", sensor.Disk, Device.Folder);

        List<(string, byte[])> datagrams = [];
        foreach (bool isEncrypted in new[] { false, true })
            Conversation.Hold(samples, isEncrypted, (name, datagram) => Keep(datagrams, name, datagram));
        samples.SaveList("datagrams.txt", datagrams);
        samples.SaveList("messages.txt", MessageTargets.SelectMany(name => Catalog.Named(name).Samples().Select(bytes => (name, bytes))));
    }

    internal static void Publish(Device device, Envelope envelope, string body) =>
        device.Run(() => device.Core.Commands.Publish(envelope, Encoding.UTF8.GetBytes(body)));

    private static byte[] Keep(List<(string, byte[])> datagrams, string name, byte[] datagram)
    {
        datagrams.Add((name, datagram));
        return datagram;
    }

    private static void Save(Samples samples, string name, BrokerMachine broker)
    {
        FolderFormat.Adopt(broker.Disk, Samples.BrokerFolder, HarakaMQ.Broker.Repair.BrokerFolder.Contents);
        samples.Save(name, broker.Disk, Samples.BrokerFolder);
    }

    /// <summary>Gives brokers one of everything, some in a checkpoint and some in the log after it, and kills them.</summary>
    private static (World World, Device Sensor) Live(Samples samples, int brokers)
    {
        World world = samples.CreateWorld(seed: 1, brokers);
        (Device display, Device worker, Device sensor, Device noise) = (Start("display"), Start("worker"), Start("sensor"), Start("noise"));
        display.Run(() => display.Core.Consumers.OpenSubscription("sensors.#"));
        Declaration[] topology =
        [
            new DeclareExchange("orders", ExchangeKind.Topic, Durable: true, AutoDelete: false, Passive: false),
            new DeclareQueue("dead", new QueueSettings(true, false, false)),
            new DeclareQueue("jobs", new QueueSettings(true, false, false) { DeadLetterExchange = "", DeadLetterRoutingKey = "dead" }),
            new Bind("jobs", "orders", "order.*"),
        ];
        worker.Run(() => Array.ForEach(topology, declaration => worker.Core.Declare(declaration)));
        Settle();
        display.Kill();

        Publish(sensor, new Envelope("sensors.kitchen", Retain: true), "retained");
        Publish(sensor, new Envelope("sensors.door", ExpiresAfterMs: 3_600_000), "expiring");
        for (int job = 0; job < Jobs; job++)
        {
            // What no queue takes leaves the segments mostly dead, so that they are thinned.
            var properties = new BasicProperties { ContentType = "text/plain", Headers = new Dictionary<string, object> { ["job"] = job } };
            Publish(sensor, new Envelope("order.new", "orders", Properties: PropertiesCodec.Write(properties)), $"job {job}");
            Publish(noise, new Envelope("noise"), new string('x', 1500));
            Settle();
        }

        // The first job is acknowledged, the second is rejected, and the third stays unacknowledged.
        PrefetchBuffer inbox = null;
        worker.Run(() => inbox = worker.Core.Consumers.Open(new Consume(0, "jobs", 1, int.MaxValue, Exclusive: false)));
        foreach (Disposition disposition in new[] { Disposition.Acknowledge, Disposition.Reject })
        {
            Delivered job = default;
            world.RunUntil(() => worker.Core.Consumers.TryTake(inbox, worker.Now, out job), "a job came");
            worker.Run(() => worker.Core.Consumers.Settle(inbox, job.Receipt, disposition));
        }

        BrokerMachine first = world.Brokers[0];
        first.Run(() => first.Journal.Append(first.Now, new LogRecord { Kind = RecordKind.Revoke, Client = "stolen" }));
        world.RunFor(TimeSpan.FromSeconds(30));
        foreach (BrokerMachine broker in world.Brokers)
        {
            broker.Restart(TimeSpan.FromSeconds(1));
            world.RunFor(TimeSpan.FromSeconds(10));
        }

        Publish(sensor, new Envelope("sensors.door"), "after the checkpoint");
        Settle();
        foreach (BrokerMachine broker in world.Brokers)
        {
            Assert.Equal(1, broker.State.FindQueue("jobs").Unacked);
            Assert.Contains(broker.Journal.Restored.Logs, log => broker.Journal.AppliedIn(log.Key) > log.Value.From);
            broker.Kill();
        }

        return (world, sensor);

        Device Start(string name)
        {
            Device device = samples.CreateDevice(world, name);
            device.Start();
            return device;
        }

        void Settle()
        {
            world.RunUntil(() => world.Devices.All(device => !device.IsRunning || device.IsSettled), "all was confirmed");
            world.RunFor(TimeSpan.FromMilliseconds(100));
        }
    }
}
