using CsCheck;
using HarakaMQ.Protocol.Bundles;

namespace HarakaMQ.Tests.UdpTransport;

public sealed class BundlingTests
{
    [Fact]
    public void Commands_come_out_as_they_went_in() =>
        Gen.Select(Gen.Byte[0, 1].Array[0, 1], Gen.OneOf(Gen.Byte.Array[0, 1], Gen.Byte.Array[0, 300])).Array[1, 100].Sample(commands =>
        {
            var writer = new BundleWriter();
            foreach ((byte[] head, byte[] body) in commands)
                writer.Add(head, body);

            List<(byte[], byte[])> read = [];
            for (var reader = new BundleReader(writer.Written); reader.Remaining > 0 || reader.NextSeries();)
                read.Add((reader.Head.ToArray(), reader.NextBody().ToArray()));
            Assert.Equal(commands.Select(Show), read.Select(Show));
            Assert.Equal(commands.Length, BundleReader.CountCommands(writer.Written));
        });

    [Theory]
    [InlineData(31, 1000, 13 + (1000 * 32))]
    [InlineData(0, 1000, 13)]
    [InlineData(0, 40_000, 26)]
    public void A_series_names_its_head_once(int bodyBytes, int count, int expectedBytes)
    {
        var writer = new BundleWriter();
        for (int added = 0; added < count; added++)
            writer.Add("some.topic"u8, new byte[bodyBytes]);

        Assert.Equal(expectedBytes, writer.Written.Length);
        Assert.Equal(count, BundleReader.CountCommands(writer.Written));
    }

    [Fact]
    public void A_bundle_that_is_cut_short_counts_as_none()
    {
        var writer = new BundleWriter();
        writer.Add("head"u8, "one"u8);
        writer.Add("head"u8, "two"u8);

        for (int length = 0; length < writer.Written.Length; length++)
            Assert.Equal(0, BundleReader.CountCommands(writer.Written[..length]));
    }

    private static string Show((byte[] Head, byte[] Body) command) =>
        $"{Convert.ToHexString(command.Head)}:{Convert.ToHexString(command.Body)}";
}
