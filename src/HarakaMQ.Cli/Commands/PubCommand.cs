using System.CommandLine;
using System.Text;
using HarakaMQ.Cli.Errors;
using HarakaMQ.Cli.Streams;
using HarakaMQ.Client;
using HarakaMQ.Client.Api;
using HarakaMQ.Client.Events;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Protocol;
using HarakaMQ.Storage.Folders;

namespace HarakaMQ.Cli.Commands;

/// <summary><c>haraka pub</c></summary>
internal static class PubCommand
{
    private static readonly TimeSpan InputPause = TimeSpan.FromSeconds(5);

    public static Command Create()
    {
        var topic = new Argument<string>("TOPIC") { Description = "Words separated by dots, as in sensors.kitchen.temp." };
        var message = new Argument<string?>("MESSAGE") { Description = "The body, as UTF-8.", Arity = ArgumentArity.ZeroOrOne };
        var file = new Option<string?>("--file") { Description = "Send this file as one message. - is standard input.", HelpName = "F" };
        Option<bool> lines = CommonOptions.Switch("--lines", "Send each line of standard input as it comes.");
        Option<bool> retain = CommonOptions.Switch(
            "--retain", "Keep it as the topic's last value, for new subscribers. An empty message clears the value.");
        Option<TimeSpan?> expires = CommonOptions.Time("--expires", "Do not deliver it later than this after the broker took it.");
        Option<TimeSpan?> validFor = CommonOptions.Time("--valid-for", "Do not deliver it later than this from now, wherever it waits.");
        var command = new Command("pub", "Publish, and wait for the confirms.") { topic, message, file, lines, retain, validFor, expires };
        var messageOptions = new MessageOptions(command);
        var client = new ClientOptions(
            command, "How long to wait for the confirms, from the end of the input. The default is 30.", TimeSpan.FromSeconds(30));
        command.RefuseUnknownOptions(topic, message);
        client.SetAction(async (parsed, stop) =>
        {
            string name = parsed.GetRequiredValue(topic);
            string? text = parsed.GetValue(message);
            string? path = parsed.GetValue(file);
            if (new[] { text is not null, path is not null, parsed.GetValue(lines) }.Count(given => given) != 1)
                return Exit.With(Exit.Usage, "Give exactly one of MESSAGE, --file and --lines. See 'haraka pub --help'.");
            if (Names.CheckTopic(name) is { } problem)
                return Exit.With(Exit.Usage, $"Not sent: {problem}");

            TopicHints.Give(name, isFilter: false);
            PublishOptions options = messageOptions.Read(parsed) with
            {
                Retain = parsed.GetValue(retain),
                ValidFor = parsed.GetValue(validFor),
                ExpiresAfter = parsed.GetValue(expires),
            };
            if (Check(options) is { } conflict)
                return Exit.With(Exit.Usage, $"Not sent: {conflict}");

            byte[]? body = path is not null ? await Task.Run(() => ReadFile(path), stop).WaitAsync(stop)
                : text is not null ? Encoding.UTF8.GetBytes(text)
                : null;
            await using Connection connection = await client.ConnectAsync(parsed, factory => factory.CloseTimeout = TimeSpan.Zero);
            bool hasLost = false;
            connection.WarningAsync += (_, warning) =>
                Task.FromResult(hasLost |= warning.Kind is WarningKind.AtMostOnceDropped or WarningKind.MessagesExpired);
            string? inputProblem = null;
            try
            {
                IChannel channel = await connection.CreateChannelAsync(cancellationToken: stop);
                if (body is not null)
                    await channel.PublishAsync(name, body, options, stop);
                else
                    inputProblem = await PublishLinesAsync(channel, name, options, stop);
            }
            catch (AlreadyClosedException closed)
            {
                string unsaved = body is null ? "The rest of the input" : "This message";
                return Exit.With(Exit.Failed, $"{closed.ShutdownReason.ReplyText} {unsaved} was not saved.");
            }

            int code = await FlushCommand.WaitForConfirmsAsync(connection, client.Timeout(parsed), stop);
            await client.DrainWarningsAsync();
            bool mayLose = options is { AtMostOnce: true } or { ValidFor: not null };
            return inputProblem is not null ? Exit.With(Exit.Failed, inputProblem) : mayLose && hasLost ? Exit.Failed : code;
        });
        return command;
    }

    private static string? Check(PublishOptions options) => options switch
    {
        { ValidFor: not null, ExpiresAfter: not null } => "give --valid-for or --expires, and not both.",
        { AtMostOnce: true } and ({ Retain: true } or { ExpiresAfter: not null }) =>
            "no broker keeps an at-most-once message, so it takes neither --retain nor --expires.",
        _ => null,
    };

    // The file may be a pipe, which has no length to check beforehand.
    private static byte[] ReadFile(string path)
    {
        using Stream stream = path == "-" ? Console.OpenStandardInput() : File.OpenRead(HomePath.Resolve(path));
        using var body = new MemoryStream();
        byte[] block = new byte[64 * 1024];
        while (body.Length <= Limits.MaxMessageBytes && stream.Read(block) is > 0 and int read)
            body.Write(block, 0, read);
        return body.Length <= Limits.MaxMessageBytes
            ? body.ToArray()
            : throw new InvalidDataException($"Not sent: '{path}' is larger than the limit of 16 MiB for a message. Split it.");
    }

    /// <summary>Returns what was wrong with the input, if it could not be read to its end.</summary>
    private static async Task<string?> PublishLinesAsync(IChannel channel, string topic, PublishOptions options, CancellationToken stop)
    {
        using var reader = new LineReader(Console.OpenStandardInput(), Limits.MaxMessageBytes);
        try
        {
            // An empty message clears a retained value, which blank lines at the end of a file are not meant to do. So they are held
            // until more follows, or the input pauses.
            (long blanks, bool hasValue) = (0, false);
            while (await ReadAsync() is { } line)
            {
                if (options.Retain && line.IsEmpty && hasValue)
                {
                    blanks++;
                    continue;
                }

                await PublishBlanksAsync();
                await channel.PublishAsync(topic, line, options, stop);
                hasValue = !line.IsEmpty;
            }

            if (blanks > 0)
                Exit.Warn("Blank lines at the end were not sent, so the retained value stays. To clear it, give '' as the MESSAGE.");
            return null;

            async ValueTask<ReadOnlyMemory<byte>?> ReadAsync()
            {
                if (blanks == 0)
                    return await reader.ReadLineAsync(stop);

                Task<ReadOnlyMemory<byte>?> next = reader.ReadLineAsync(stop).AsTask();
                if (!next.IsCompleted && await Task.WhenAny(next, Task.Delay(InputPause, stop)) != next)
                    await PublishBlanksAsync();
                return await next;
            }

            async ValueTask PublishBlanksAsync()
            {
                for (; blanks > 0; blanks--)
                    await channel.PublishAsync(topic, default, options, stop);
            }
        }
        catch (InvalidDataException error)
        {
            return error.Message;
        }
    }
}
