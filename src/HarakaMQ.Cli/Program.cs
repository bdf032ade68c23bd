using System.CommandLine;
using System.Runtime.InteropServices;
using HarakaMQ.Broker;
using HarakaMQ.Cli.Commands;
using HarakaMQ.Cli.Errors;
using HarakaMQ.Client.Exceptions;

var root = new RootCommand("HarakaMQ: exactly-once publish/subscribe over UDP.")
{
    BrokerCommand.Create(),
    PubCommand.Create(),
    FlushCommand.Create(),
    SubCommand.Create(),
    RequestCommand.Create(),
    DiscoverCommand.Create(),
    StatusCommand.Create(),
    QueueCommand.Create(),
    HistoryCommand.Create(),
    ClientCommand.Create(),
    MemberCommand.Create(),
    KeyCommand.Create(),
    UserCommand.Create(),
    BackupCommand.Create(),
    RepairCommand.CreateVerify(),
    RepairCommand.CreateRepair(),
    BenchCommand.Create(),
};

// A message may well start with '@', which would otherwise name a file of arguments.
ParseResult parsed = root.Parse(args, new ParserConfiguration { ResponseFileTokenReplacer = null });
if (parsed.Errors.Count > 0 && parsed.Action?.ClearsParseErrors != true)
{
    string command = NameOf(parsed.CommandResult.Command);
    string problem = parsed.UnmatchedTokens.Count > 0 ? $"'{parsed.UnmatchedTokens[0]}' is not expected here." : parsed.Errors[0].Message;
    return Exit.With(Exit.Usage, $"{problem} See '{command} --help'.");
}

// The first signal asks for a clean stop. A second one is left to end the process.
using var stop = new CancellationTokenSource();
using var terminate = PosixSignalRegistration.Create(PosixSignal.SIGTERM, Stop);
using var interrupt = PosixSignalRegistration.Create(PosixSignal.SIGINT, Stop);

try
{
    return await parsed.InvokeAsync(
        new InvocationConfiguration { EnableDefaultExceptionHandler = false, ProcessTerminationTimeout = null }, stop.Token);
}
catch (Exception error)
{
    return error switch
    {
        ArgumentException or BrokerSettingsException => Exit.With(Exit.Usage, error.Message),
        BrokerUnreachableException or TimeoutException => Exit.With(Exit.TimedOut, error.Message),
        OperationCanceledException => Exit.With(Exit.Failed, "Interrupted. What was saved stays in the outbox."),
        _ => Exit.With(Exit.Failed, error.Message),
    };
}

static string NameOf(Symbol command) => command.Parents.FirstOrDefault() is { } parent ? $"{NameOf(parent)} {command.Name}" : "haraka";

void Stop(PosixSignalContext signal)
{
    signal.Cancel = !stop.IsCancellationRequested;
    _ = stop.CancelAsync();
}
