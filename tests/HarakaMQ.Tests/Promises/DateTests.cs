using System.Globalization;
using System.Reflection.Metadata;
using System.Reflection.PortableExecutable;
using HarakaMQ.Client;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Simulator;
using HarakaMQ.Simulator.Apps;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Tests.Promises;

/// <summary>A device without a clock battery has any date, and one that sleeps has a clock that may stand still.</summary>
public sealed class DateTests
{
    public static TheoryData<int, int, bool> Jumps =>
        [.. from brokers in new[] { 1, 3 }
            from years in new[] { -1, 1 }
            from restarts in new[] { false, true }
            select (brokers, years, restarts)];

    [Theory, MemberData(nameof(Jumps))]
    public void A_jump_of_a_brokers_date_by_a_year_neither_hastens_nor_delays_expiry(int brokers, int years, bool restarts)
    {
        var world = new World(1, brokers: brokers);
        Subscriber subscriber = world.Subscribe("#");
        Publisher publisher = world.AddPublisher(
            it => it.Envelop = topic => new Envelope(topic, ExpiresAfterMs: topic == "brief" ? 10_000 : 3_600_000));
        publisher.Publish("lasting");
        world.Settle();
        subscriber.Kill();
        PublishBoth();

        foreach (BrokerMachine broker in world.Brokers)
        {
            broker.DateShift += years * (long)TimeSpan.FromDays(365).TotalMicroseconds;
            if (restarts)
                broker.Restart(TimeSpan.FromSeconds(5));
        }

        PublishBoth();
        world.RunFor(TimeSpan.FromSeconds(40));
        subscriber.Start();
        world.Settle();

        Assert.Equal(publisher.Attempted.Where(sent => sent.Topic == "lasting").Select(sent => sent.Letter), subscriber.Received);

        void PublishBoth()
        {
            publisher.Publish("brief");
            publisher.Publish("lasting");
            world.RunUntil(() => publisher.IsSettled, "both were confirmed");
        }
    }

    // The simulator gives its devices their clocks, which is true to life only as long as this holds.
    [Fact]
    public void The_client_reads_neither_the_systems_date_by_itself_nor_the_clock_that_stops_in_sleep()
    {
        using var library = new PEReader(File.OpenRead(typeof(ConnectionFactory).Assembly.Location));
        MetadataReader metadata = library.GetMetadataReader();
        string[] calls = [.. from member in metadata.MemberReferences.Select(metadata.GetMemberReference)
            where member.Parent.Kind == HandleKind.TypeReference
            let type = metadata.GetTypeReference((TypeReferenceHandle)member.Parent)
            select $"{metadata.GetString(type.Name)}.{metadata.GetString(member.Name)}"];

        Assert.Contains("DeviceClock.get_Now", calls);
        Assert.All(calls, call => Assert.DoesNotMatch(@"^SystemServices\.get_Now|^DateTime(Offset)?\.get_(Utc)?Now", call));
    }

    [Fact]
    public void On_Linux_a_clients_clock_is_the_uptime_which_counts_sleep()
    {
        Assert.SkipUnless(
            OperatingSystem.IsLinux() && !File.ReadAllText("/proc/mounts").Contains("/proc/uptime"), "It needs Linux's own uptime.");
        static double Uptime() => double.Parse(File.ReadAllText("/proc/uptime").Split(' ')[0], CultureInfo.InvariantCulture);

        (double before, long now, double after) = (Uptime(), DeviceClock.Now.Microseconds, Uptime());

        Assert.InRange(now / 1e6, before - 0.02, after + 0.02);
    }
}
