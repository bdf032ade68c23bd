using System.IO;
using System.Linq;
using System.Text;
using System.Text.RegularExpressions;
using Microsoft.Build.Framework;
using Microsoft.Build.Utilities;

/// <summary>
/// A build task that makes a class of each C# block in some Markdown pages. A block is written like a Program.cs: usings, statements,
/// types. Errors name the page and its line. MSBuild compiles this file itself, against .NET Standard 2.0.
/// </summary>
public sealed class ExtractBlocks : Task
{
    private static readonly Regex Block = new Regex(
        @"^[ \t]*(?<fence>`{3,}|~{3,})[ \t]*(csharp|cs|c#)(?=\s)[^\n]*\n(?<code>.*?)(^[ \t]*\k<fence>|\z)",
        RegexOptions.Multiline | RegexOptions.Singleline | RegexOptions.IgnoreCase);

    private static readonly Regex UsingOrBlank = new Regex(@"^\s*(using (static )?[\w.]+( = [\w.]+)?;)?\s*(//.*)?$");
    private static readonly Regex TypeStart = new Regex(@"^\s*(\[\w|(public|internal|sealed|readonly|(static )?class|record|enum) )");

    [Required]
    public string[] Pages { get; set; }

    [Required]
    public string Destination { get; set; }

    public override bool Execute()
    {
        var source = new StringBuilder("#nullable enable\n");
        int count = 0;
        foreach (string page in Pages)
        {
            string text = File.ReadAllText(page);
            foreach (Match block in Block.Matches(text))
            {
                Group code = block.Groups["code"];
                Append(source, ++count, page, text.Take(code.Index).Count(letter => letter == '\n') + 1, code.Value.Split('\n'));
            }
        }

        if (count == 0)
            Log.LogError("No C# block was found. Check the project's ManualPage items.");

        // An unchanged file spares the compiler.
        if (!File.Exists(Destination) || File.ReadAllText(Destination) != source.ToString())
            File.WriteAllText(Destination, source.ToString());
        return !Log.HasLoggedErrors;
    }

    private static void Append(StringBuilder source, int number, string page, int firstLine, string[] lines)
    {
        int statements = lines.TakeWhile(line => UsingOrBlank.IsMatch(line)).Count();
        int types = lines.TakeWhile(line => !TypeStart.IsMatch(line)).Count();
        source.Append($"namespace HarakaMQ.Docs.Block{number} {{\n{Part(0, statements)}")
            .Append($"sealed class Example : Surroundings {{ async Task RunAsync() {{\n{Part(statements, types)}}} }}\n")
            .Append($"{Part(types, lines.Length)}}}\n");

        string Part(int from, int to) =>
            $"#line {firstLine + from} \"{page}\"\n{string.Join("\n", lines.Skip(from).Take(to - from))}\n";
    }
}
