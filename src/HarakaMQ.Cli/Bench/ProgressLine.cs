using System.Diagnostics;

namespace HarakaMQ.Cli.Bench;

/// <summary>On standard error: a bar that is redrawn and at last wiped on a terminal, or else a plain line every second.</summary>
internal sealed class ProgressLine(string title, long total) : IDisposable
{
    private const int BarWidth = 24;

    private readonly bool _isPlain = Console.IsErrorRedirected || Console.IsOutputRedirected;
    private readonly Stopwatch _running = Stopwatch.StartNew();
    private int _lines;
    private int _width;

    public void Show(long done)
    {
        if (!_isPlain)
        {
            string line = $"{title} [{new string('#', (int)(BarWidth * done / total)),-BarWidth}] {done:N0} of {total:N0}";
            Console.Error.Write($"\r{line}");
            _width = line.Length;
        }
        else if (_running.Elapsed.TotalSeconds >= _lines)
        {
            Console.Error.WriteLine($"{title}: {done:N0} of {total:N0}");
            _lines++;
        }
    }

    public void Dispose()
    {
        if (!_isPlain)
            Console.Error.Write($"\r{new string(' ', _width)}\r");
    }
}
