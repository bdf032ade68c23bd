using System.CommandLine;
using HarakaMQ.Cli.Settings;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Cli.Commands;

/// <summary>Options for how much a broker keeps, and for how long.</summary>
internal static class LimitOptions
{
    public static Option<long?> MaxBytes(string description) => new("--max-bytes")
    {
        Description = description,
        HelpName = "SIZE",
        CustomParser = result =>
        {
            string text = result.Tokens[0].Value;
            if (Quantities.ParseSize(text) is >= QueueLimits.LeastBytes and var bytes)
                return bytes;

            result.AddError($"--max-bytes is '{Names.Show(text)}' and must be at least 1KiB: {Quantities.SizeExamples}.");
            return null;
        },
    };

    /// <summary>In milliseconds. It needs its unit, since a guess would delete messages early.</summary>
    public static Option<long?> Lifetime(string name, string description) => new(name)
    {
        Description = description,
        HelpName = "TIME",
        CustomParser = result =>
        {
            string text = result.Tokens[0].Value;
            if (Quantities.ParseDuration(text) is { TotalMilliseconds: >= 1 and <= Limits.MaxTimeToLiveMs and var milliseconds })
                return (long)milliseconds;

            result.AddError($"{name} is '{Names.Show(text)}' and must be a time with its unit, up to ten years, as in 12h or '30 days'.");
            return null;
        },
    };
}
