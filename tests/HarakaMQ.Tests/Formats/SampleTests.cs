using HarakaMQ.Fuzz;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Tests.Formats.Contents;
using HarakaMQ.Tests.Formats.Staging;

namespace HarakaMQ.Tests.Formats;

/// <summary>What a version stored and sent must stay readable. A failure here is a change of format, which needs a new version.</summary>
public abstract class SampleTests(int version, params string[] revokedNames)
{
    internal static readonly string[] Members = ["member-a", "member-b", "member-c"];

    private protected Samples Samples => Samples.Of(version);

    [Theory]
    [InlineData(1970, "broker")]
    [InlineData(2200, "broker")]
    [InlineData(1970, "member-a", "member-b", "member-c")]
    [InlineData(2200, "member-a", "member-b", "member-c")]
    public void Brokers_go_on_from_their_folders_in_any_year(int year, params string[] folders)
    {
        Stage stage = Stage.Open(Samples, year, folders);
        Assert.All(stage.World.Brokers, broker => Assert.Equal(revokedNames, broker.State.Revoked.Names.Order(StringComparer.Ordinal)));

        Basics.Check(stage);

        Assert.All(stage.World.Brokers, broker => Assert.Equal((0, null), (broker.CheckpointsFetched, broker.Refusal)));
    }

    [Fact]
    public void An_outbox_sends_what_was_left_in_it_and_nothing_that_was_confirmed()
    {
        Stage stage = Stage.Open(Samples, 2030, Members);

        // It is given only this member's address, and has the others' in its folder.
        stage.World.Brokers[0].Kill();
        Device sensor = stage.Add("sensor");
        Samples.Copy("outbox", sensor.Disk, Device.Folder);
        sensor.Start();
        stage.Confirm(sensor);
        stage.World.Brokers[0].Start();

        Assert.Equal([.. Basics.Displayed, "unsent 1", "unsent 2"], Basics.ReadDisplay(stage));
    }

    [Theory]
    [InlineData("plain")]
    [InlineData("encrypted")]
    public void Both_ends_understand_every_kind_of_datagram(string kind)
    {
        ILookup<string, byte[]> datagrams = Samples.ReadList("datagrams.txt");

        Conversation.Hold(Samples, kind, (name, _) => Assert.Single(datagrams[name]));

        Assert.Equal(Enumerable.Range(0x11, 11), datagrams.SelectMany(all => all).Select(datagram => (int)datagram[0]).Distinct().Order());
    }

    [Fact]
    public void Every_kind_of_message_and_command_is_read_and_is_still_written_the_same()
    {
        (string Name, byte[] Bytes)[] messages =
            [.. Samples.ReadList("messages.txt").SelectMany(kind => kind, (kind, it) => (kind.Key, it))];

        Assert.NotEmpty(messages);
        Assert.All(messages, it => Assert.True(Catalog.Named(it.Name).Accepts(it.Bytes), Show(it)));
        Assert.Empty(messages.Select(Show).Except(WireMessages.All.Select(Show)));

        static string Show((string Name, byte[] Bytes) message) => $"{message.Name} {Convert.ToHexStringLower(message.Bytes)}";
    }

    [Fact]
    public void The_samples_have_compacted_segments_and_backlog_pages()
    {
        Dictionary<string, byte[]> files = Samples.Read("broker");

        Assert.Contains(files.Values, bytes => bytes.AsSpan().StartsWith("HARAKAT"u8));
        Assert.Contains(files, file => file.Key.StartsWith("index/0", StringComparison.Ordinal) && file.Value.Length > 64);
    }
}
