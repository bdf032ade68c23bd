using System.Buffers;
using System.Text;

namespace HarakaMQ.Cli.Streams;

/// <summary>
/// Splits input into message bodies, a line each, as it comes. Text with a byte-order mark becomes UTF-8, and any other bytes pass
/// unchanged. <see cref="StreamReader.ReadLine"/> would not do: it has no limit, and waits to see what follows a carriage return.
/// </summary>
internal sealed class LineReader(Stream input, int maxLineBytes, int blockSize = LineReader.DefaultBlockSize) : IDisposable
{
    // More than a pipe holds. After a read that fills its buffer, StreamReader waits for more input before it returns any.
    private const int DefaultBlockSize = 100_000;

    // Latin-1 maps each byte to one character and back.
    private readonly StreamReader _reader = new(input, Encoding.Latin1, detectEncodingFromByteOrderMarks: true, blockSize);
    private readonly char[] _block = new char[blockSize];
    private readonly ArrayBufferWriter<char> _line = new();
    private readonly ArrayBufferWriter<byte> _body = new();
    private ReadOnlyMemory<char> _unread;
    private long _lineNumber;
    private bool _followsReturn;
    private bool _hasEnded;

    /// <summary>The next line, valid until the next call. Null at the end of the input.</summary>
    /// <exception cref="InvalidDataException">The line is too long.</exception>
    public async ValueTask<ReadOnlyMemory<byte>?> ReadLineAsync(CancellationToken stop)
    {
        _line.ResetWrittenCount();
        bool hasNewline = false;
        while (!hasNewline && _line.WrittenCount <= maxLineBytes && await FillAsync(stop))
        {
            _unread = _followsReturn && _unread.Span[0] == '\n' ? _unread[1..] : _unread;
            int newline = _unread.Span.IndexOfAny('\n', '\r');
            hasNewline = newline >= 0;
            _followsReturn = hasNewline && _unread.Span[newline] == '\r';
            _line.Write(hasNewline ? _unread.Span[..newline] : _unread.Span);
            _unread = hasNewline ? _unread[(newline + 1)..] : default;
        }

        if (!hasNewline && _line.WrittenCount == 0)
            return null;

        _lineNumber++;
        _body.ResetWrittenCount();
        Encoding bodyEncoding = _reader.CurrentEncoding.Equals(Encoding.Latin1) ? Encoding.Latin1 : Encoding.UTF8;
        bodyEncoding.GetBytes(_line.WrittenSpan, _body);
        return _body.WrittenCount <= maxLineBytes
            ? _body.WrittenMemory
            : throw new InvalidDataException(
                $"Not sent: line {_lineNumber} is longer than the limit of 16 MiB for a message. Only the lines before it were.");
    }

    public void Dispose() => _reader.Dispose();

    /// <summary>Reads more if nothing is unread. False at the end of the input.</summary>
    private async ValueTask<bool> FillAsync(CancellationToken stop)
    {
        if (_unread.IsEmpty && !_hasEnded)
        {
            // A console ignores the token, so the wait is what gets cancelled.
            _unread = _block.AsMemory(0, await _reader.ReadAsync(_block, stop).AsTask().WaitAsync(stop));
            _hasEnded = _unread.IsEmpty;
        }

        return !_hasEnded;
    }
}
