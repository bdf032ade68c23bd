using System.Text;

namespace HarakaMQ.Cli.Streams;

/// <summary>Splits input into lines as it comes. Bytes pass unchanged, except line ends and what a byte-order mark announces.</summary>
internal sealed class LineReader(Stream input, int maxLineBytes)
{
    private readonly byte[] _block = new byte[64 * 1024];
    private Decoder? _utf16;
    private byte[] _buffer = new byte[64 * 1024];
    private int _start;
    private int _searched;
    private int _end;
    private long _lines;
    private bool _begun;
    private bool _ended;

    /// <summary>The next line, valid until the next call. Null at the end of the input.</summary>
    /// <exception cref="InvalidDataException">The line is too long.</exception>
    public async ValueTask<ReadOnlyMemory<byte>?> ReadLineAsync(CancellationToken stop)
    {
        if (!_begun)
            await BeginAsync(stop);

        int newline;
        while ((newline = Array.IndexOf(_buffer, (byte)'\n', _searched, _end - _searched)) < 0 && !_ended
            && _end - _start <= maxLineBytes + 1)
        {
            _searched = _end;
            await FillAsync(stop);
        }

        if (newline < 0 && _start == _end)
            return null;

        ReadOnlyMemory<byte> line = _buffer.AsMemory(_start..(newline < 0 ? _end : newline));
        _start = _searched = newline < 0 ? _end : newline + 1;
        _lines++;
        line = line.Span is [.., (byte)'\r'] ? line[..^1] : line;
        return line.Length <= maxLineBytes
            ? line
            : throw new InvalidDataException(
                $"Not sent: line {_lines} is longer than the limit of 16 MiB for a message. Only the lines before it were.");
    }

    private async Task BeginAsync(CancellationToken stop)
    {
        _begun = true;
        while (!_ended && _buffer.AsSpan(0, _end) is [] or [0xFF] or [0xFE] or [0xEF] or [0xEF, 0xBB])
            await FillAsync(stop);

        if (_buffer.AsSpan(0, _end) is [0xEF, 0xBB, 0xBF, ..])
        {
            _start = _searched = 3;
        }
        else if (_buffer.AsSpan(0, _end) is [0xFF, 0xFE, ..] or [0xFE, 0xFF, ..])
        {
            // What was read already goes through the same decoder as the rest, in case it ends inside a character.
            _utf16 = (_buffer[0] == 0xFF ? Encoding.Unicode : Encoding.BigEndianUnicode).GetDecoder();
            byte[] read = _buffer[2.._end];
            _end = 0;
            AppendUtf16(read);
        }
    }

    private async Task FillAsync(CancellationToken stop)
    {
        // A console ignores the token, so the wait is what gets cancelled.
        int read = await input.ReadAsync(_block, stop).AsTask().WaitAsync(stop);
        _ended = read == 0;
        if (_utf16 is null)
            Append(_block.AsSpan(0, read));
        else
            AppendUtf16(_block.AsSpan(0, read));
    }

    private void AppendUtf16(ReadOnlySpan<byte> bytes)
    {
        char[] text = new char[bytes.Length + 2];
        Append(Encoding.UTF8.GetBytes(text, 0, _utf16!.GetChars(bytes, text, flush: _ended)));
    }

    private void Append(ReadOnlySpan<byte> bytes)
    {
        if (bytes.Length > _buffer.Length - _end)
        {
            int kept = _end - _start;
            byte[] target = kept + bytes.Length <= _buffer.Length ? _buffer : new byte[2 * (kept + bytes.Length)];
            _buffer.AsSpan(_start, kept).CopyTo(target);
            (_buffer, _searched, _end, _start) = (target, _searched - _start, kept, 0);
        }

        bytes.CopyTo(_buffer.AsSpan(_end));
        _end += bytes.Length;
    }
}
