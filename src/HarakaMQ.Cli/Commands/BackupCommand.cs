using System.CommandLine;
using HarakaMQ.Broker.Backup;
using HarakaMQ.Cli.Errors;
using HarakaMQ.Client.Core;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Folders;

namespace HarakaMQ.Cli.Commands;

/// <summary><c>haraka backup</c></summary>
internal static class BackupCommand
{
    public static Command Create()
    {
        var folder = new Argument<string>("DIR") { Description = "A new or empty folder." };
        var command =
            new Command("backup", "Copy a running broker or cluster into a folder that starts as a standalone broker.") { folder };
        var client = new ClientOptions(command, "How long to wait while nothing arrives. The default is 60.", TimeSpan.FromSeconds(60));
        client.HideOutboxOptions();
        command.RefuseUnknownOptions([folder]);
        command.SetAction((parsed, stop) =>
            RunAsync(Path.GetFullPath(HomePath.Resolve(parsed.GetRequiredValue(folder))), client, parsed, stop));
        return command;
    }

    private static async Task<int> RunAsync(string directory, ClientOptions client, ParseResult parsed, CancellationToken stop)
    {
        var backup = new BackupFolder(PhysicalFileSystem.Instance, directory);
        if (File.Exists(directory) || !backup.IsFree)
            return Exit.With(Exit.Usage, $"'{directory}' is not an empty folder, and was left as it is. Give each backup a new one.");

        PhysicalFileSystem.Instance.CreateDirectory(directory);
        using IDisposable? folderLock = PhysicalFileSystem.Instance.TryLock(directory);
        if (folderLock is null || !backup.IsFree)
            return Exit.With(Exit.Failed, $"Another process is using '{directory}'. Give each backup a new folder.");

        // Even before anything arrives, the folder must not pass for the backup of an empty broker.
        backup.Begin();
        try
        {
            return await client.RequestAsync(
                parsed, new AdminCommand(AdminVerb.Backup), Finish, stop, download: new Download(backup.Begin, backup.Take));
        }
        catch (OperationCanceledException)
        {
            return Exit.With(Exit.Failed, $"Interrupted. '{directory}' is unfinished, and the same command starts it over.");
        }

        void Finish(string _)
        {
            backup.Finish();
            Console.WriteLine($"Backed up {backup.Bytes} bytes to '{directory}'. Keep the settings and the secret too.");
        }
    }
}
