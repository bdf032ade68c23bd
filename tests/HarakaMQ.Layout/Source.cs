using System.Collections.Concurrent;
using System.Reflection;
using System.Xml.Linq;
using Microsoft.CodeAnalysis;
using Microsoft.CodeAnalysis.CSharp;
using Microsoft.CodeAnalysis.CSharp.Syntax;

namespace HarakaMQ.Layout;

/// <summary>A place where one file names a type or member that another declares. Paths are relative to the repository.</summary>
internal sealed record Use(string From, string To, ISymbol Symbol)
{
    public string Name => Symbol.ContainingType is { } type ? $"{type.Name}.{Symbol.Name}" : Symbol.Name;

    public override string ToString() => $"{From} uses {Name}";
}

/// <summary>The repository's source as the compiler sees it.</summary>
internal static class Source
{
    private static readonly string Root = Path.GetFullPath(
        typeof(Source).Assembly.GetCustomAttributes<AssemblyMetadataAttribute>().Single(it => it.Key == "Repository").Value);

    private static readonly string[] ImplicitUsings =
        ["System", "System.Collections.Generic", "System.IO", "System.Linq", "System.Threading", "System.Threading.Tasks"];

    private static readonly MetadataReference[] Framework =
    [
        .. Directory.GetFiles(Path.GetDirectoryName(typeof(object).Assembly.Location), "System*.dll")
            .Select(path => MetadataReference.CreateFromFile(path)),
    ];

    private static readonly ConcurrentDictionary<string, Lazy<Use[]>> UsesByProject = new();

    public static IEnumerable<string> Projects => new[] { "src", "tests", "benchmarks", "samples" }
        .SelectMany(top => Directory.GetFiles(Path.Combine(Root, top), "*.csproj", SearchOption.AllDirectories))
        .Select(file => Relative(Path.GetDirectoryName(file)))
        .Order(StringComparer.Ordinal);

    public static Use[] UsesIn(string project) => UsesByProject.GetOrAdd(project, _ => new Lazy<Use[]>(() => FindUses(project))).Value;

    /// <summary>A project and all that it references, directly or not.</summary>
    public static IEnumerable<string> WithReferences(string project) => Items(project, "ProjectReference")
        .SelectMany(reference => WithReferences(Relative(Path.GetDirectoryName(Path.Combine(Root, project, reference)))))
        .Append(project)
        .Distinct();

    private static string Relative(string path) => Path.GetRelativePath(Root, path).Replace('\\', '/');

    private static IEnumerable<string> Items(string project, string kind) =>
        XDocument.Load(Directory.GetFiles(Path.Combine(Root, project), "*.csproj").Single())
            .Descendants(kind).Select(item => (string)item.Attribute("Include")).Where(include => include is not null);

    private static Use[] FindUses(string project)
    {
        SyntaxTree[] trees =
        [
            .. WithReferences(project).SelectMany(it => Directory.GetFiles(Path.Combine(Root, it), "*.cs", SearchOption.AllDirectories))
                .Select(file => CSharpSyntaxTree.ParseText(File.ReadAllText(file), path: Relative(file))),
        ];
        string usings = string.Concat(ImplicitUsings.Concat(Items(project, "Using")).Select(name => $"global using {name};"));
        var compilation = CSharpCompilation.Create("all", [.. trees, CSharpSyntaxTree.ParseText(usings)], Framework);
        return
        [
            .. trees.Where(tree => tree.FilePath.StartsWith(project + "/", StringComparison.Ordinal))
                .SelectMany(tree => FindUses(compilation.GetSemanticModel(tree))),
        ];
    }

    private static IEnumerable<Use> FindUses(SemanticModel model)
    {
        string from = model.SyntaxTree.FilePath;
        foreach (SimpleNameSyntax name in model.SyntaxTree.GetRoot().DescendantNodes().OfType<SimpleNameSyntax>())
        {
            // Packages are not loaded, so a call that involves one has only candidates.
            SymbolInfo info = model.GetSymbolInfo(name);
            if (name.IsVar || (info.Symbol ?? info.CandidateSymbols.FirstOrDefault()) is not (not INamespaceSymbol and { } symbol))
                continue;

            string[] files = [.. symbol.Locations.Where(it => it.IsInSource).Select(it => it.SourceTree.FilePath)];
            if (files.Length > 0 && !files.Contains(from))
                yield return new Use(from, files[0], symbol);
        }
    }
}
