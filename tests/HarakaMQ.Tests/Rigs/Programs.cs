namespace HarakaMQ.Tests.Rigs;

/// <summary>Other people's programs, which the SDK alone does not bring.</summary>
internal static class Programs
{
    /// <summary>Gives the path of the first of these names. Skips the test if there is none, unless the variable is 1.</summary>
    public static string Find(string variable, string package, params string[] names)
    {
        string missing = $"There is no {names[0]} on the PATH. On Debian, 'apt install {package}' brings one.";
        string program = (Environment.GetEnvironmentVariable("PATH") ?? "").Split(Path.PathSeparator)
            .SelectMany(folder => names.Select(name => Path.Combine(folder, name))).FirstOrDefault(File.Exists);
        Assert.False(program is null && Environment.GetEnvironmentVariable(variable) == "1", missing);
        Assert.SkipWhen(program is null, missing);
        return program;
    }
}
