using System.CommandLine;
using System.Text.Json;
using HarakaMQ.Broker.Management;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.Cli.Commands;

/// <summary><c>haraka key revoke</c> and <c>haraka key revoked</c></summary>
internal static class RevokeCommand
{
    public static Command Create()
    {
        var name = new Argument<string?>("NAME") { Description = "The name that the keys carry.", Arity = ArgumentArity.ZeroOrOne };
        Option<bool> undo = CommonOptions.Switch("--undo", "Let the name or the key in again.");
        Option<bool> deleteQueues = CommonOptions.Switch(
            "--delete-queues", "Also delete the name's subscriptions and own queues, and count their messages.");
        var command = new Command("revoke", "Shut a name, or one key, out of every broker. What waits for it stays.")
        {
            name, undo, deleteQueues,
        };
        var client = ClientOptions.WaitingFor(command, "the answer", defaultSeconds: 30);
        client.DescribeId("KEYID", "Revoke this one key instead of a name. 'haraka client list' and 'haraka key id' show ids.");
        command.RefuseUnknownOptions(name);
        command.SetAction((parsed, stop) => client.RequestAsync(
            parsed, ToRequest(parsed.GetValue(name), client.Id(parsed), parsed.GetValue(undo), parsed.GetValue(deleteQueues)),
            Console.WriteLine, stop, parsed.GetValue(name) is { } key ? status => ForRelease1(key, status) : null));
        return command;
    }

    public static Command CreateList()
    {
        Option<bool> asJson = CommonOptions.Switch("--json", "Print a JSON array.");
        var command = new Command("revoked", "Show the names and keys that are revoked.") { asJson };
        var client = ClientOptions.WaitingFor(command, "the answer", defaultSeconds: 10);
        command.SetAction((parsed, stop) => client.RequestAsync(
            parsed, new AdminCommand(AdminVerb.ListRevoked), parsed.GetValue(asJson) ? Console.WriteLine : Print, stop));
        return command;
    }

    // Release 1 took a client's --id beside the name and ignored it, so only one that looks like a key's is a conflict.
    private static AdminRequest ToRequest(string? name, string? id, bool isUndo, bool deletesQueues)
    {
        bool isKeyId = KeyIds.TryParse(id ?? "", out ulong keyId);
        string? problem = (name, id) switch
        {
            (null, null) => "give a NAME or --id KEYID",
            (null, _) when !isKeyId => $"--id is '{Names.Show(id)}' and must be 16 hexadecimal digits, as 'haraka client list' shows them",
            (not null, not null) when KeyIds.Resembles(id) => "give a NAME, for all of its keys, or --id for one key, and not both",
            (null, _) when deletesQueues => "queues belong to a name and not to one key, so --delete-queues needs the NAME",
            _ when isUndo && deletesQueues => "--undo deletes nothing, so leave out --delete-queues",
            _ => name is null ? null : AccessKey.CheckName(name),
        };
        return problem is not null ? throw new ArgumentException($"Nothing changed: {problem}.")
            : name is null ? new AdminCommand(isUndo ? AdminVerb.UnrevokeId : AdminVerb.RevokeId, Id: (long)keyId)
            : isUndo || deletesQueues ? new Revocation(name, isUndo, deletesQueues)
            : new AdminCommand(AdminVerb.RevokeName, name);
    }

    // Release 1 can only revoke by deleting, which does no harm where nothing waits.
    private static Revocation ForRelease1(string key, JsonElement status)
    {
        JsonElement[] fullest = [.. status.GetProperty("queues").EnumerateArray()];
        bool hasLeftSomeOut = status.GetProperty("queueCount").GetInt32() > fullest.Length && MessagesIn(fullest[^1]) > 0;
        return hasLeftSomeOut || fullest.Any(queue => MessagesIn(queue) > 0 && Scope.Owns(key, queue.GetProperty("name").GetString()))
            ? throw new InvalidOperationException(
                $"Nothing changed: a broker of release 1 would delete the messages that wait for '{key}'. "
                + "Add --delete-queues, or upgrade it.")
            : new Revocation(key, IsUndo: false);

        static long MessagesIn(JsonElement queue) => queue.GetProperty("ready").GetInt64() + queue.GetProperty("unacked").GetInt64();
    }

    private static void Print(string json)
    {
        RevokedRow[] revoked = JsonSerializer.Deserialize(json, ViewsJson.Default.RevokedRowArray)!;
        Output.Line(revoked.Length == 0 ? "Nothing is revoked." : $"{"KEY",-16}  NAME");
        foreach (RevokedRow row in revoked.OrderBy(row => row.Name, StringComparer.Ordinal))
            Output.Line($"{row.KeyId ?? "all",-16}  {row.Name ?? "-"}");
    }
}
