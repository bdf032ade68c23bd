using System.CommandLine;
using HarakaMQ.Broker.Repair;
using HarakaMQ.Broker.State;
using HarakaMQ.Client.Hosting;
using HarakaMQ.Protocol;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Repair;
using HarakaMQ.UdpTransport.GuaranteedDelivery;
using HarakaMQ.UdpTransport.Sockets;

namespace HarakaMQ.Cli.Commands;

/// <summary><c>haraka verify</c> and <c>haraka repair</c></summary>
internal static class RepairCommand
{
    private static PhysicalFileSystem Files => PhysicalFileSystem.Instance;

    public static Command CreateVerify() =>
        Create("verify", "Check a stopped broker's or client's data folder, and say what a repair would lose.", repairs: false);

    public static Command CreateRepair() =>
        Create("repair", "Salvage a damaged data folder, say what was lost, and keep the original files.", repairs: true);

    private static Command Create(string name, string description, bool repairs)
    {
        var folder = new Argument<string>("DIR") { Description = "The data folder." };
        var command = new Command(name, description) { folder };
        command.RefuseUnknownOptions([folder]);
        command.SetAction(parsed => Run(Path.GetFullPath(parsed.GetRequiredValue(folder)), repairs));
        return command;
    }

    private static int Run(string directory, bool repairs)
    {
        bool isOutbox = Directory.Exists(Path.Combine(directory, Outbox.PublishesName));
        if (!isOutbox && !Directory.Exists(LogSet.OwnPath(directory)) && !Directory.Exists(LogSet.IndexPath(directory)))
            return Exit.With(Exit.Usage, $"'{directory}' is not a broker's or a client's data folder: it has no 'log' and no 'publishes'.");
        using IDisposable? folderLock = Files.TryLock(directory);
        if (folderLock is null)
            return Exit.With(Exit.Failed, $"The data folder '{directory}' is locked: another process is using it. Stop that one first.");

        var findings = new Findings(Files, directory);
        Action? repair = isOutbox ? CheckOutbox(findings) : CheckBroker(findings);
        if (findings.Damage.Count == 0)
        {
            Console.WriteLine($"'{directory}' is whole.");
            return Exit.Done;
        }

        findings.Damage.ToList().ForEach(Console.WriteLine);
        if (repair is null)
            return Exit.With(Exit.Failed, "This is a cluster member's folder. Start the member, and it fetches its data from the others.");

        if (repairs)
            repair();
        foreach (string loss in findings.Losses.DefaultIfEmpty("Nothing."))
            Console.WriteLine($"{(repairs ? "Lost" : "A repair would lose")}: {new Printable(loss)}");
        if (!repairs)
            return Exit.With(Exit.Failed, "The folder is damaged. Restore a backup, or run 'haraka repair' on it.");

        Console.WriteLine($"Repaired. The original files are in '{findings.Originals}'.");
        return Exit.Done;
    }

    private static Action CheckOutbox(Findings findings)
    {
        var salvage = new OutboxSalvage(findings, SystemServices.NextRandom);
        salvage.Check();
        return salvage.Repair;
    }

    private static Action? CheckBroker(Findings findings)
    {
        var salvage = new BrokerSalvage(findings, SystemServices.Date());
        DirectoryInfo scratch = Directory.CreateTempSubdirectory("haraka-verify-");
        try
        {
            salvage.Check(scratch.FullName);
        }
        finally
        {
            scratch.Delete(recursive: true);
        }

        return salvage.IsMember ? null : salvage.Repair;
    }
}
