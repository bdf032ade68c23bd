using System.Text;
using HarakaMQ.Client;
using HarakaMQ.Client.Contracts.Properties;
using HarakaMQ.Client.Core;
using HarakaMQ.Fuzz;
using HarakaMQ.Fuzz.Harness;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Machines;

namespace HarakaMQ.Tests.Formats;

/// <summary>What version 1 stored and sent must stay readable. A failure here is a change of format, which needs a new version.</summary>
public sealed class Version1Tests
{
    private static Samples Samples => Samples.Version1;

    [Theory]
    [InlineData(1970, "broker")]
    [InlineData(2200, "broker")]
    [InlineData(1970, "member-a", "member-b", "member-c")]
    [InlineData(2200, "member-a", "member-b", "member-c")]
    public void Brokers_go_on_from_their_folders_in_any_year(int year, params string[] folders)
    {
        World world = Open(year, folders);
        Assert.All(world.Brokers, broker => Assert.Equal(["stolen"], broker.State.Revoked.Names));
        Device newcomer = Start(world, "newcomer");
        SampleMaker.Publish(newcomer, new Envelope("order.late", "orders"), "through the old binding");

        Delivered[] jobs = Drain(Start(world, "worker"), core => core.Consumers.Open(Consume("jobs")));
        Assert.Equal([.. Enumerable.Range(2, SampleMaker.Jobs - 2).Select(job => $"job {job}"), "through the old binding"], Bodies(jobs));
        Assert.Equal(["job 2"], Bodies(jobs.Where(job => job.Redelivered)));
        BasicProperties properties = PropertiesCodec.Read(jobs[1].Metadata.Properties, null, out _);
        Assert.Equal(("text/plain", 3), (properties.ContentType, properties.Headers["job"]));

        Delivered dead = Assert.Single(Drain(newcomer, core => core.Consumers.Open(Consume("dead"))));
        Assert.Equal(["job 1"], Bodies([dead]));
        Assert.True(DeadLetterHistory.Read(dead.History).First is { Queue: "jobs", Reason: Death.Rejected, Exchange: "orders" });

        Assert.Equal(["retained", "expiring", "after the checkpoint"], Bodies(ReadDisplay(world)));
        Assert.True(Assert.Single(Drain(newcomer, core => core.Consumers.OpenSubscription("sensors.*"))).Retained);
        Assert.All(world.Brokers, broker => Assert.Equal((0, null), (broker.CheckpointsFetched, broker.Refusal)));
    }

    [Fact]
    public void An_outbox_sends_what_was_left_in_it_and_nothing_that_was_confirmed()
    {
        World world = Open(2030, "member-a", "member-b", "member-c");

        // It is given only this member's address, and has the others' in its folder.
        world.Brokers[0].Kill();
        Device sensor = Samples.CreateDevice(world, "sensor");
        Samples.Copy("outbox", sensor.Disk, Device.Folder);
        sensor.Start();
        world.RunUntil(() => sensor.IsSettled, "the outbox was empty");
        world.Brokers[0].Start();

        Assert.Equal(["retained", "expiring", "after the checkpoint", "unsent 1", "unsent 2"], Bodies(ReadDisplay(world)));
    }

    [Theory]
    [InlineData(false)]
    [InlineData(true)]
    public void Both_ends_understand_every_kind_of_datagram(bool isEncrypted)
    {
        ILookup<string, byte[]> datagrams = Samples.ReadList("datagrams.txt");

        Conversation.Hold(Samples, isEncrypted, (name, _) => Assert.Single(datagrams[name]));

        Assert.Equal(Enumerable.Range(0x11, 11), datagrams.SelectMany(all => all).Select(datagram => (int)datagram[0]).Distinct().Order());
    }

    [Fact]
    public void Every_kind_of_message_and_command_is_read_and_is_still_written_the_same()
    {
        ILookup<string, byte[]> messages = Samples.ReadList("messages.txt");

        Assert.NotEmpty(messages);
        foreach (IGrouping<string, byte[]> kind in messages)
        {
            Target parser = Catalog.Named(kind.Key);
            Assert.All(kind, bytes => Assert.True(parser.Accepts(bytes), kind.Key));
            Assert.Empty(kind.Select(Convert.ToHexStringLower).Except(parser.Samples().Select(Convert.ToHexStringLower)));
        }
    }

    [Fact]
    public void The_samples_have_thinned_segments_and_backlog_pages()
    {
        Dictionary<string, byte[]> files = Samples.Read("broker");

        Assert.Contains(files.Values, bytes => bytes.AsSpan().StartsWith("HARAKAT"u8));
        Assert.Contains(files, file => file.Key.StartsWith("index/0", StringComparison.Ordinal) && file.Value.Length > 100);
    }

    private static World Open(int year, params string[] folders)
    {
        World world = Samples.CreateWorld(seed: 2, folders.Length);
        world.IsForgivingBackups = true;
        foreach ((BrokerMachine broker, string folder) in world.Brokers.Zip(folders))
        {
            broker.Kill();
            broker.Disk.Wipe();
            Samples.Copy(folder, broker.Disk, Samples.BrokerFolder);
            broker.DateShift = (long)(new DateTime(year, 1, 1) - DateTime.UnixEpoch).TotalMicroseconds;
        }

        // What the first brokers had sent must not reach these.
        world.RunFor(TimeSpan.FromSeconds(1));
        Assert.All(world.Brokers, broker => broker.Start());
        world.RunUntil(() => world.Brokers.All(broker => broker.Quorum.IsCurrent), "the brokers were up to date");
        return world;
    }

    private static Device Start(World world, string name)
    {
        Device device = Samples.CreateDevice(world, name);
        device.Start();
        return device;
    }

    private static Consume Consume(string queue) => new(0, queue, 100, int.MaxValue, Exclusive: false);

    private static Delivered[] ReadDisplay(World world) =>
        Drain(Start(world, "display"), core => core.Consumers.OpenSubscription("sensors.#"));

    private static Delivered[] Drain(Device device, Func<ClientCore, PrefetchBuffer> open)
    {
        PrefetchBuffer inbox = null;
        device.Run(() => inbox = open(device.Core));
        device.Network.Clock.RunUntil(() => false, TimeSpan.FromSeconds(10));
        List<Delivered> all = [];
        while (device.Core.Consumers.TryTake(inbox, device.Now, out Delivered next))
            all.Add(next);
        return [.. all];
    }

    private static string[] Bodies(IEnumerable<Delivered> messages) => [.. messages.Select(it => Encoding.UTF8.GetString(it.Body.Span))];
}
