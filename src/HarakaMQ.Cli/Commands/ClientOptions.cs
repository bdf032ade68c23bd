using System.CommandLine;
using HarakaMQ.Cli.Errors;
using HarakaMQ.Cli.Settings;
using HarakaMQ.Client;
using HarakaMQ.Client.Api;
using HarakaMQ.Client.Runtime;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.Cli.Commands;

/// <summary>The options that every client command takes.</summary>
internal sealed class ClientOptions
{
    private readonly Option<string> _broker = new("--broker")
    {
        Description = "The broker's address, or several to try in turn.",
        HelpName = "HOST:PORT[,HOST:PORT...]",
        DefaultValueFactory = _ => "localhost:11100",
    };

    private readonly Option<string?> _id = new("--id")
    {
        Description = "This client's lasting name, which makes a subscription durable.",
        HelpName = "NAME",
    };

    private readonly Option<string?> _data = new("--data")
    {
        Description = "The outbox's folder. The default is a per-user one for this broker and id.",
        HelpName = "DIR",
    };

    private readonly Option<string?> _key = new("--key")
    {
        Description = $"The access key. Other users can see a command line, so prefer the variable {Variables.AccessKey}.",
        HelpName = "KEY",
    };

    private readonly Option<TimeSpan?> _timeout;
    private readonly TimeSpan _defaultTimeout;

    public ClientOptions(Command command, string timeoutHelp, TimeSpan defaultTimeout)
    {
        _defaultTimeout = defaultTimeout;
        _timeout = Time("--timeout", timeoutHelp);
        command.Add(_broker);
        command.Add(_id);
        command.Add(_data);
        command.Add(_key);
        command.Add(_timeout);
    }

    public static Option<TimeSpan?> Time(string name, string description) => new(name)
    {
        Description = description,
        HelpName = "TIME",
        CustomParser = result =>
        {
            string text = result.Tokens[0].Value;
            if (Quantities.ParseDuration(text, bareUnit: "s") is { } time && time <= ConnectionSettings.LongestWait)
                return time;

            result.AddError($"{name} is '{Names.Show(text)}' and must be up to two days, as in 90s, 1.5h or a number of seconds.");
            return null;
        },
    };

    private string[] Brokers(ParseResult parsed) => parsed.GetRequiredValue(_broker).Split(',');

    private string? Key(ParseResult parsed) =>
        parsed.GetValue(_key) ?? (Environment.GetEnvironmentVariable(Variables.AccessKey) is { Length: > 0 } key ? key : null);

    public string? Id(ParseResult parsed) => parsed.GetValue(_id);

    public TimeSpan Timeout(ParseResult parsed) => parsed.GetValue(_timeout) ?? _defaultTimeout;

    /// <summary>Sends an admin request, shows the reply or the refusal, and returns the exit code.</summary>
    public async Task<int> RequestAsync(ParseResult parsed, AdminRequest request, Action<string> show, CancellationToken stop)
    {
        AccessKey? key = Key(parsed) is { } text ? AccessKey.Parse(text) : null;
        AdminReply reply =
            await AdminQuery.AskAsync(request, BrokerAddresses.Parse(Brokers(parsed), Limits.DefaultPort), key, Timeout(parsed), stop);
        if (reply.IsRefusal)
            return Exit.With(Exit.Failed, reply.Text);

        show(reply.Text);
        return Exit.Done;
    }

    public async Task<Connection> ConnectAsync(ParseResult parsed, Action<ConnectionFactory> configure)
    {
        var factory = new ConnectionFactory
        {
            ClientId = parsed.GetValue(_id),
            AccessKey = Key(parsed),
            DataDirectory = parsed.GetValue(_data),
            ContinuationTimeout = System.Threading.Timeout.InfiniteTimeSpan,
        };
        configure(factory);
        var connection = (Connection)await factory.CreateConnectionAsync(Brokers(parsed));
        connection.WarningAsync += (_, warning) => WarnAsync(warning.Text);
        connection.ConnectionBlockedAsync += (_, blocked) => WarnAsync(blocked.Reason);
        return connection;

        static Task WarnAsync(string text)
        {
            Exit.Warn(text);
            return Task.CompletedTask;
        }
    }
}
