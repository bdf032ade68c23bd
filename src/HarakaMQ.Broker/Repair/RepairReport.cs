using HarakaMQ.Protocol;
using HarakaMQ.Storage.Repair;

namespace HarakaMQ.Broker.Repair;

/// <summary>What an operator is told of damage, and of what its repair costs.</summary>
internal static class RepairReport
{
    public static string[] LinesOf(Findings findings) =>
    [
        .. findings.Damage,
        .. findings.Losses.DefaultIfEmpty("Nothing.").Select(loss => $"Lost: {new Printable(loss)}"),
        .. findings.Repeats.Select(repeat => $"May be repeated: {repeat}"),
    ];

    /// <summary>Puts it beside the original files.</summary>
    public static void Save(Findings findings)
    {
        findings.Files.CreateDirectory(findings.Originals);
        File.WriteAllLines(Path.Combine(findings.Originals, "report.txt"), LinesOf(findings));
    }
}
