using System.Globalization;

namespace HarakaMQ.Engine.Configuration;

/// <summary>Where a data folder keeps each of its logs.</summary>
internal static class FolderLayout
{
    public const string OwnFolder = "log";
    public const string IndexFolder = "index";
    public const string ForeignFolder = "foreign";
    public const string CutsFolder = "cuts";

    public static string OwnPath(string directory) => Path.Combine(directory, OwnFolder);

    public static string IndexPath(string directory) => Path.Combine(directory, IndexFolder);

    public static string CutsPath(string directory) => Path.Combine(directory, CutsFolder);

    public static string ForeignPath(string directory, ulong origin) =>
        Path.Combine(directory, ForeignFolder, origin.ToString("x16", CultureInfo.InvariantCulture));
}
