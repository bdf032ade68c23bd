using System.Text.RegularExpressions;
using HarakaMQ.Protocol;

namespace HarakaMQ.Cli.Errors;

/// <summary>The exit codes, and the one way in which an error is shown.</summary>
internal static partial class Exit
{
    public const int Done = 0;
    public const int Failed = 1;
    public const int Usage = 2;
    public const int TimedOut = 3;

    private static string? _lastLine;

    /// <summary>Prints the message, and returns the code for the caller to return in turn.</summary>
    public static int With(int code, string message)
    {
        Warn(message);
        return code;
    }

    /// <summary>Prints one line on standard error. Keys and secrets in it are masked, since errors end up in logs.</summary>
    public static void Warn(string message)
    {
        string line = $"haraka: {new Printable(KeyOrSecret().Replace(message.ReplaceLineEndings(" "), "$1..."))}";

        // A warning and the error that follows from it often begin with the same words, so print only what a line adds to the last.
        lock (Console.Error)
        {
            bool repeatsLast = _lastLine is not null && _lastLine.StartsWith(line, StringComparison.Ordinal);
            bool extendsLast = _lastLine is not null && line.StartsWith(_lastLine, StringComparison.Ordinal);
            if (!repeatsLast)
                Console.Error.WriteLine(extendsLast ? $"haraka:{line[_lastLine!.Length..]}" : line);
            _lastLine = line;
        }
    }

    [GeneratedRegex(@"(haraka-(?:key|secret):)[\w.@:-]*")]
    private static partial Regex KeyOrSecret();
}
