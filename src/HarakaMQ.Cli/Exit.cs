using System.Text.RegularExpressions;
using HarakaMQ.Protocol;

namespace HarakaMQ.Cli;

/// <summary>The exit codes, and the one way in which an error is shown.</summary>
internal static partial class Exit
{
    public const int Done = 0;
    public const int Failed = 1;
    public const int Usage = 2;
    public const int TimedOut = 3;

    private static string? _lastLine;

    public static int With(int code, string message)
    {
        Warn(message);
        return code;
    }

    /// <summary>A key or a secret that was typed in the wrong place is not shown again, since errors end up in logs.</summary>
    public static void Warn(string message)
    {
        string line = $"haraka: {new Printable(KeyOrSecret().Replace(message.ReplaceLineEndings(" "), "$1..."))}";

        // A warning and the error that follows from it often begin with the same words.
        lock (Console.Error)
        {
            string news = _lastLine is not null && line.StartsWith(_lastLine, StringComparison.Ordinal) ? line[_lastLine.Length..] : line;
            if (news != "" && _lastLine?.StartsWith(line, StringComparison.Ordinal) != true)
                Console.Error.WriteLine(news == line ? line : $"haraka:{news}");
            _lastLine = line;
        }
    }

    [GeneratedRegex(@"(haraka-(?:key|secret):)[\w.@:-]*")]
    private static partial Regex KeyOrSecret();
}
