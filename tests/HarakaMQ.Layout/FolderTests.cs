namespace HarakaMQ.Layout;

public sealed class FolderTests
{
    private const string OwnFiles = "*.cs";

    public static TheoryData<string> Projects => [.. Source.Projects];

    /// <summary>Among a folder's subfolders and its own files, taken as one more, no chain of uses leads back to its start.</summary>
    [Theory]
    [MemberData(nameof(Projects))]
    public void No_two_folders_use_each_other(string project)
    {
        ILookup<(string From, string To), Use> arrows = Source.UsesIn(project)
            .Where(use => use.To.StartsWith(project + "/", StringComparison.Ordinal))
            .ToLookup(use => WherePathsPart(use.From, use.To));
        ILookup<string, string> used = arrows.Select(arrow => arrow.Key).Where(it => it.From != it.To).ToLookup(it => it.From, it => it.To);

        string[] inCycles =
        [
            .. arrows.Where(arrow => arrow.Key.From != arrow.Key.To && Leads(used, arrow.Key.To, arrow.Key.From, []))
                .Select(arrow => $"{arrow.Key.From} -> {arrow.Key.To}: {string.Join(", ", arrow.Select(TypeOf).Distinct().Take(8))}"),
        ];

        Assert.True(inCycles.Length == 0, $"These uses form cycles:\n{string.Join('\n', inCycles.Order(StringComparer.Ordinal))}");
    }

    private static string TypeOf(Use use) => (use.Symbol.ContainingType ?? use.Symbol).Name;

    private static (string From, string To) WherePathsPart(string from, string to)
    {
        string[] left = [.. from.Split('/')[..^1], OwnFiles];
        string[] right = [.. to.Split('/')[..^1], OwnFiles];
        int length = Math.Min(left.Length, left.AsSpan().CommonPrefixLength(right) + 1);
        return (string.Join('/', left[..length]), string.Join('/', right[..length]));
    }

    private static bool Leads(ILookup<string, string> used, string from, string to, HashSet<string> seen) =>
        from == to || (seen.Add(from) && used[from].Any(next => Leads(used, next, to, seen)));
}
