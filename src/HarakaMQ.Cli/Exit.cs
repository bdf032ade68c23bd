using System.Text.RegularExpressions;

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
        string line = $"haraka: {KeyOrSecret().Replace(message.ReplaceLineEndings(" "), "$1...")}";

        // A warning and the error that follows from it often say the same.
        if (Interlocked.Exchange(ref _lastLine, line) != line)
            Console.Error.WriteLine(line);
    }

    [GeneratedRegex(@"(haraka-(?:key|secret):)[\w.@:-]*")]
    private static partial Regex KeyOrSecret();
}
