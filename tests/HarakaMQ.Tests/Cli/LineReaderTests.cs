using System.IO.Pipelines;
using System.Text;
using HarakaMQ.Cli.Streams;

namespace HarakaMQ.Tests.Cli;

/// <summary>The input of <c>pub --lines</c>.</summary>
public sealed class LineReaderTests
{
    [Theory]
    [InlineData("utf-8", false)]
    [InlineData("utf-8", true)]
    [InlineData("utf-16", true)]
    [InlineData("utf-16BE", true)]
    public async Task Lines_are_split_at_any_line_end_and_keep_their_text(string encoding, bool withMark)
    {
        string longLine = new('ø', 100_000);
        byte[] input = Encoding.GetEncoding(encoding).GetBytes($"{(withMark ? "\uFEFF" : "")}one\r\n\n{longLine}\rtwo\r\rlast");
        using var reader = new LineReader(new MemoryStream(input), 200_000);
        List<string> lines = [];

        while (await reader.ReadLineAsync(default) is { } line)
            lines.Add(Encoding.UTF8.GetString(line.Span));

        Assert.Equal(["one", "", longLine, "two", "", "last"], lines);
    }

    [Fact]
    public async Task A_line_over_the_limit_is_named()
    {
        using var reader = new LineReader(new MemoryStream("short\nfar too long\n"u8.ToArray()), maxLineBytes: 5);
        Assert.Equal(5, (await reader.ReadLineAsync(default)).Value.Length);

        Assert.Contains(
            "line 2", (await Assert.ThrowsAsync<InvalidDataException>(async () => await reader.ReadLineAsync(default))).Message);
    }

    [Fact]
    public async Task Without_a_byte_order_mark_every_byte_passes_unchanged()
    {
        byte[] line = [.. Enumerable.Range(0, 256).Where(value => value is not ('\n' or '\r')).Select(value => (byte)value)];
        using var reader = new LineReader(new MemoryStream(line), maxLineBytes: line.Length);

        Assert.Equal(line, (await reader.ReadLineAsync(default)).Value.ToArray());
    }

    [Theory]
    [InlineData(0)]
    [InlineData(1023)]
    [InlineData(65_535)]
    public async Task A_line_is_returned_before_more_input_comes(int length)
    {
        var pipe = new Pipe(new PipeOptions(pauseWriterThreshold: 0));
        using var reader = new LineReader(pipe.Reader.AsStream(), maxLineBytes: length);

        await pipe.Writer.WriteAsync(Encoding.UTF8.GetBytes(new string('x', length) + "\n"));

        Assert.Equal(length, (await reader.ReadLineAsync(default).AsTask().InTime()).Value.Length);
    }
}
