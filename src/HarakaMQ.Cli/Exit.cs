namespace HarakaMQ.Cli;

/// <summary>The exit codes, and the one way in which an error is shown.</summary>
internal static class Exit
{
    public const int Done = 0;
    public const int Failed = 1;
    public const int Usage = 2;
    public const int TimedOut = 3;

    public static int With(int code, string message)
    {
        Warn(message);
        return code;
    }

    public static void Warn(string message) => Console.Error.WriteLine($"haraka: {message.ReplaceLineEndings(" ")}");
}
