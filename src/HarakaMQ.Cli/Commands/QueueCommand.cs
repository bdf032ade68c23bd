using System.CommandLine;
using System.Globalization;
using System.Text;
using System.Text.Json;
using HarakaMQ.Cli.Errors;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Sessions;

namespace HarakaMQ.Cli.Commands;

/// <summary><c>haraka queue list</c>, <c>purge</c> and <c>delete</c></summary>
internal static class QueueCommand
{
    public static Command Create() => new("queue", "List, purge or delete queues and subscriptions.")
    {
        CreateList(),
        CreateChange("purge", "Discard the messages that wait in a queue. Those that consumers hold are left.", isDelete: false),
        CreateChange("delete", "Delete a queue or a subscription, with its messages.", isDelete: true),
    };

    private static Command CreateList()
    {
        var text = new Argument<string>("TEXT") { Description = "Only the names that contain this.", Arity = ArgumentArity.ZeroOrOne };
        var asJson = new Option<bool>("--json") { Description = "Print a JSON array.", Arity = ArgumentArity.Zero };
        var command = new Command("list", "Show the queues, the fullest first.") { text, asJson };
        var client = new ClientOptions(command, "How long to wait for the answer. The default is 10.", TimeSpan.FromSeconds(10));
        command.RefuseUnknownOptions(text);
        command.SetAction((parsed, stop) => client.RequestAsync(
            parsed, new StatusRequest(),
            json => Print(JsonElement.Parse(json), parsed.GetValue(text) ?? "", parsed.GetValue(asJson)), stop));
        return command;
    }

    private static Command CreateChange(string verb, string description, bool isDelete)
    {
        var name = new Argument<string>("NAME") { Description = "As 'haraka queue list' shows it. A subscription is [KEY/]ID:FILTER." };
        var id = new Option<long>("--queue-id") { Description = "Which one, if several queues have the name.", HelpName = "ID" };
        var command = new Command(verb, description) { name, id };
        var client = new ClientOptions(command, "How long to wait for the commit. The default is 30.", TimeSpan.FromSeconds(30));
        command.RefuseUnknownOptions(name);
        command.SetAction(async (parsed, stop) =>
        {
            var change = new QueueChange(parsed.GetRequiredValue(name), parsed.GetValue(id), isDelete);
            return Encoding.UTF8.GetByteCount(change.Name) > QueueChange.MaxNameBytes
                ? Exit.With(Exit.Usage, "Nothing changed: no queue has so long a name. 'haraka queue list' shows the names.")
                : await client.RequestAsync(parsed, change, Line, stop);
        });
        return command;
    }

    private static void Print(JsonElement status, string text, bool asJson)
    {
        JsonElement all = status.GetProperty("queues");
        JsonElement[] queues = [.. all.EnumerateArray().Where(
            queue => queue.GetProperty("name").GetString()!.Contains(text, StringComparison.OrdinalIgnoreCase))];
        if (status.GetProperty("queueCount").GetInt32() - all.GetArrayLength() is > 0 and var more)
            Exit.Warn($"The {more} emptiest queues did not fit in the answer. The dashboard can search all of them.");
        if (asJson)
        {
            Console.WriteLine($"[{string.Join(',', queues.Select(queue => queue.GetRawText()))}]");
            return;
        }

        Line(queues.Length == 0 ? "No queues." : $"{"READY",12} {"UNACKED",8} {"CONSUMERS",10} {"CLIENT SEEN",12}  QUEUE");
        foreach (JsonElement queue in queues)
        {
            Line($"{Number("ready"),12} {Number("unacked"),8} {Number("consumers"),10} {Ago(queue),12}  {queue.GetProperty("name")}");

            string Number(string key) => queue.GetProperty(key).GetInt64().ToString("N0", CultureInfo.InvariantCulture);
        }
    }

    private static string Ago(JsonElement queue) =>
        queue.GetProperty("clientSeenSeconds") is not { ValueKind: JsonValueKind.Number } seen ? "-" : seen.GetInt64() switch
        {
            < 120 and var seconds => $"{seconds} s ago",
            < 2 * 3600 and var seconds => $"{seconds / 60} min ago",
            < 48 * 3600 and var seconds => $"{seconds / 3600} h ago",
            var seconds => $"{seconds / (24 * 3600)} days ago",
        };

    private static void Line(string line) => Console.WriteLine(new Printable(line).ToString());
}
