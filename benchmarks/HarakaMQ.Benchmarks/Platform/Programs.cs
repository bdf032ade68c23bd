using System.Diagnostics;

namespace HarakaMQ.Benchmarks.Platform;

/// <summary>Finds and runs the programs that the benchmark needs.</summary>
internal static class Programs
{
    /// <summary>The program that the variable names, or else the one on the PATH or where Debian puts daemons.</summary>
    public static string Find(string name, string variable) =>
        Environment.GetEnvironmentVariable(variable) is { Length: > 0 } chosen ? chosen
        : $"{Environment.GetEnvironmentVariable("PATH")}:/usr/sbin:/sbin".Split(':').Select(folder => Path.Combine(folder, name))
            .FirstOrDefault(File.Exists)
            ?? throw new InvalidOperationException($"{name} is not installed. Put it on the PATH, or set {variable} to the program.");

    /// <summary>Runs a program to its end, and returns what it printed.</summary>
    public static string Run(string program, params string[] arguments)
    {
        using Process process =
            Process.Start(new ProcessStartInfo(program, arguments) { RedirectStandardOutput = true, RedirectStandardError = true })!;
        Task<string> errors = process.StandardError.ReadToEndAsync();
        string output = process.StandardOutput.ReadToEnd();
        process.WaitForExit();
        return process.ExitCode == 0 ? output.Trim() : throw new InvalidOperationException($"{program} failed: {errors.Result.Trim()}");
    }

    public static void Ip(string arguments) => Run(Find("ip", "IP_PROGRAM"), arguments.Split(' '));
}
