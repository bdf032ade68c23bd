using System.CommandLine;
using System.Text;
using HarakaMQ.Cli.Errors;
using HarakaMQ.Cli.Streams;
using HarakaMQ.Client;
using HarakaMQ.Client.Api;

namespace HarakaMQ.Cli.Commands;

/// <summary><c>haraka request</c></summary>
internal static class RequestCommand
{
    public static Command Create()
    {
        var topic = new Argument<string>("TOPIC") { Description = "Words separated by dots, as in trucks.7.status." };
        var message = new Argument<string?>("MESSAGE") { Description = "The body, as UTF-8.", Arity = ArgumentArity.ZeroOrOne };
        var command = new Command("request", "Ask whoever serves a topic, and print the reply.") { topic, message };
        var options = new MessageOptions(command);
        var client = new ClientOptions(
            command, "How long to wait for the reply. The request never starts later. The default is 10.", TimeSpan.FromSeconds(10));
        command.RefuseUnknownOptions(topic, message);
        client.SetAction(async (parsed, stop) =>
        {
            PublishOptions chosen = options.Read(parsed);
            TopicHints.Give(parsed.GetRequiredValue(topic), isFilter: false);

            // A request is of no use once its caller has gone.
            await using Connection connection = await client.ConnectAsync(
                parsed, factory => factory.InMemoryOutbox = factory is { ClientId: null, DataDirectory: null });
            IChannel channel = await connection.CreateChannelAsync(cancellationToken: stop);
            try
            {
                byte[] body = Encoding.UTF8.GetBytes(parsed.GetValue(message) ?? "");
                Message reply = await channel.RequestAsync(parsed.GetRequiredValue(topic), body, client.Timeout(parsed), chosen, stop);
                using var output = new LineWriter();
                output.Write(reply.Body.Span, stop);
                return Exit.Done;
            }
            catch (TimeoutException) when (!connection.IsOnline)
            {
                return Exit.With(Exit.TimedOut, $"No reply: no broker answered at {connection.Runtime.AddressesTried}.");
            }
        });
        return command;
    }
}
