namespace HarakaMQ.Storage.Folders;

/// <summary>Reads a leading <c>~</c> as a shell does, for paths that came through none.</summary>
internal static class HomePath
{
    /// <summary>Release 1 made a folder named <c>~</c>. What is stored there stays in use, so that nothing starts empty.</summary>
    /// <param name="path">The path as it was typed.</param>
    /// <param name="baseDirectory">The folder that a relative path starts from. Empty for the current one.</param>
    /// <exception cref="ArgumentException">The user has no home folder.</exception>
    public static string Resolve(string path, string baseDirectory = "")
    {
        string literal = Path.Combine(baseDirectory, path);
        bool startsAtHome = path is ['~', .. var rest] && (rest == "" || rest[0] == '/' || rest[0] == Path.DirectorySeparatorChar);
        if (!startsAtHome || Path.Exists(literal))
            return literal;

        string home = Environment.GetFolderPath(Environment.SpecialFolder.UserProfile, Environment.SpecialFolderOption.DoNotVerify);
        return home != "" ? home + path[1..] : throw new ArgumentException($"This user has no home folder for '{path}'. Give a full path.");
    }
}
