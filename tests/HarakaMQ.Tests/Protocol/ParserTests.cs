using CsCheck;
using HarakaMQ.Fuzz;
using HarakaMQ.Fuzz.Harness;

namespace HarakaMQ.Tests.Protocol;

/// <summary>The fuzzers' targets on seeded inputs: no crash, no hang, and no allocation that the input only claims.</summary>
public sealed class ParserTests
{
    // Lengths and counts that are huge or read as negative, in MessagePack, as varints and as plain numbers, and JSON's broken escapes.
    private static readonly string[] Traps =
    [
        "DD7FFFFFFF", "DDFFFFFFFF", "DF7FFFFFFF", "DF80000000", "DB00FFFFFF", "DBFFFFFFFF", "C600FFFFFF", "C6FFFFFFFF", "C9FFFFFFFF01",
        "DCFFFF", "CFFFFFFFFFFFFFFFFF", "D37FFFFFFFFFFFFFFF", "D38000000000000000", "D27FFFFFFF", "C0", "FF", "00", "FFFFFF07",
        "FFFFFFFFFFFFFF7F", "FFFFFF01", "FFFFFF7F", "00000080", "5C7564383030", "5C7530303030", "1B", "0A",
    ];

    private static readonly Gen<byte[]> Insertions = Gen.OneOf(
        Gen.Byte.Array[0, 4], Gen.Byte[0, 20].Array[1], Gen.OneOfConst(Traps).Select(Convert.FromHexString));

    public static TheoryData<string> Targets => [.. Catalog.All.Select(target => target.Name)];

    [Theory, MemberData(nameof(Targets))]
    public void The_samples_are_accepted(string name) =>
        Assert.All(Catalog.Named(name).Samples(), sample => Assert.True(Catalog.Named(name).Accepts(sample), Convert.ToHexString(sample)));

    [Theory, MemberData(nameof(Targets))]
    public async Task Changed_samples_and_random_bytes_are_taken_or_refused(string name)
    {
        Target target = Catalog.Named(name);
        Gen<byte[]> changed = Gen
            .Select(Gen.OneOfConst([.. target.Samples()]), Gen.Select(Gen.Int[0, 9999], Gen.Int[0, 3], Insertions).Array[1, 3])
            .Select((sample, changes) => changes.Aggregate(sample, Change));
        Gen<byte[]> inputs = Gen.Frequency((9, changed), (1, Gen.Byte.Array[0, 200]));
        int count = target.FixedBytes switch { > 64 * 1024 * 1024 => 100, > 512 * 1024 => 300, _ => 2000 };
        byte[] input = [];

        // Sample would seed only its first input.
        Exception failure = await Record.ExceptionAsync(() => Task.Run(() =>
        {
            for (var random = new PCG(1, 1); count > 0; count--)
                target.Check(input = inputs.Generate(random, null, out _));
        }).InTime());

        Assert.True(failure is null, $"On {Convert.ToHexString(input)}: {failure}");
    }

    [Theory]
    [InlineData("cut", "950201059097090101019090")]
    [InlineData("properties", "63")]
    public void Nesting_a_million_deep_is_refused_and_a_little_is_passed_over(string name, string start)
    {
        byte[] Nested(int depth) => [.. Convert.FromHexString(start), .. Enumerable.Repeat((byte)0x91, depth), 0];

        Assert.True(Catalog.Named(name).Accepts(Nested(3)));
        Assert.False(Catalog.Named(name).Accepts(Nested(1_000_000)));
    }

    [Theory]
    [InlineData("properties", "17DFFFFFFFFF")]
    [InlineData("properties", "1781A161DDFFFFFFFF")]
    [InlineData("rights", "DDFFFFFFFFC3")]
    [InlineData("cut", "9502010590DDFFFFFFFF090101019090")]
    public void A_count_that_reads_as_negative_is_refused(string name, string hex) =>
        Assert.False(Catalog.Named(name).Accepts(Convert.FromHexString(hex)));

    [Theory]
    [InlineData("log-segment", "030800FF00000001000000020000")] // Synced past the end of a segment that is not the last.
    [InlineData("outbox", "00010080")] // Counted as a command, and sent as the start of a run.
    [InlineData("mark-file", "00210001FFFFFFFFFFFFFF7F000000000000000000000000000000000000000000000000")] // No later generation.
    [InlineData("name", "5B3A3A31251B5D3A31")] // An escape in the zone of an IPv6 address.
    [InlineData("repair-journal", "610A6B657074202E2E2F61")] // A file outside the folder.
    public void What_the_fuzzers_found_is_refused(string name, string hex) =>
        Assert.False(Catalog.Named(name).Accepts(Convert.FromHexString(hex)));

    private static byte[] Change(byte[] bytes, (int Place, int Way, byte[] Insertion) change)
    {
        int at = change.Place % (bytes.Length + 1);

        // Overwriting keeps the lengths around it right, and replacing one byte turns a small number into a large one.
        int replaced = change.Way switch { 0 => change.Place % 7, 1 => 1, _ => change.Insertion.Length };
        return [.. bytes[..at], .. change.Insertion, .. bytes.Skip(at + replaced)];
    }
}
