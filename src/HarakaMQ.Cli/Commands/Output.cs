using System.Globalization;
using HarakaMQ.Protocol;

namespace HarakaMQ.Cli.Commands;

/// <summary>How the commands show what a broker reports.</summary>
internal static class Output
{
    public static void Line(string line) => Console.WriteLine(new Printable(line).ToString());

    public static string Count(long count) => count.ToString("N0", CultureInfo.InvariantCulture);

    public static string Ago(double? seconds) => (long?)seconds switch
    {
        null => "-",
        < 120 and var whole => $"{whole} s ago",
        < 2 * 3600 and var whole => $"{whole / 60} min ago",
        < 48 * 3600 and var whole => $"{whole / 3600} h ago",
        var whole => $"{whole / (24 * 3600)} days ago",
    };
}
