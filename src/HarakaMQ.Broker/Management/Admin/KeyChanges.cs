using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.Broker.Management.Admin;

/// <summary>Plans revocations.</summary>
internal static class KeyChanges
{
    private const string NoSecret = "this broker has no secret, and so takes no keys.";

    private static readonly AdminReply TooMany =
        AdminReply.Refuse($"Not revoked: {Limits.MaxRevokedKeys} names and ids are revoked already. Change the secret, and undo those.");

    public static Plan PlanByName(BrokerView view, Revocation revocation)
    {
        string key = revocation.Key;
        if (view.Options.Keyring is null)
            return Plan.Refuse(NoSecret);
        if (AccessKey.CheckName(key) is { } problem)
            return Plan.Refuse($"{problem}.");
        if (revocation.IsUndo)
        {
            return view.State.Revoked.Names.Contains(key)
                ? new Plan(RecordKind.Unrevoke, DescribeUndo) { Client = key }
                : new AdminReply($"The name '{key}' was not revoked. 'haraka key revoked' shows what is.");
        }

        // Version 1 can only revoke by deleting, which does no harm where nothing waits.
        bool deletes = revocation.DeletesQueues || !view.State.Version.TracksKeys;
        if (deletes && !revocation.DeletesQueues && CountWaiting(view.State, key) is > 0 and var waiting)
        {
            return Plan.Refuse(
                $"until every member is upgraded, revoking deletes the {waiting} message(s) that wait for '{key}'. Add --delete-queues.");
        }

        return new Plan(deletes ? RecordKind.Revoke : RecordKind.RevokeKeepingQueues, Describe) { Client = key };

        AdminReply DescribeUndo(long? _) => new(
            $"Keys of the name '{key}' work again{(view.State.Revoked.Ids.Values.Contains(key) ? ", but for those revoked by id" : "")}.");

        AdminReply Describe(long? deleted)
        {
            if (!view.State.Revoked.Names.Contains(key))
                return TooMany;

            string fate = deletes ? $" Deleted its queues and their {deleted} message(s)."
                : (CountWaiting(view.State, key) is > 0 and var left
                    ? $" {left} message(s) wait in its queues, which go on collecting. --delete-queues deletes them."
                    : "") + DescribeTransient(deleted);
            bool isKnown = view.State.Users.ContainsKey(key) || view.State.Clients.Any(client => client.Key == key);
            string remark = isKnown ? ""
                : KeyIds.TryParse(key, out _) ? " No client has that name. If it is a key's id, the key still works: give it with --id."
                : " No client has used it lately: check the spelling.";
            return new AdminReply($"Revoked every key of the name '{key}'.{fate}{remark}");
        }
    }

    public static Plan PlanById(BrokerView view, AdminCommand command)
    {
        ulong id = (ulong)command.Id;
        string shown = KeyIds.Show(id);
        if (view.Options.Keyring is null || id == 0)
            return Plan.Refuse(id == 0 ? "no key has that id." : NoSecret);
        if (command.Verb == AdminVerb.UnrevokeId)
        {
            return view.State.Revoked.Ids.TryGetValue(id, out string? name)
                ? new Plan(RecordKind.UnrevokeId, _ => DescribeUndo(name)) { KeyId = id }
                : new AdminReply($"The key {shown} was not revoked. 'haraka key revoked' shows what is.");
        }

        return new Plan(RecordKind.RevokeId, Describe) { KeyId = id };

        AdminReply DescribeUndo(string name) => new(view.State.Revoked.Names.Contains(name)
            ? $"The key {shown} is no longer revoked, but its name '{name}' still is."
            : $"The key {shown} works again.");

        AdminReply Describe(long? deleted) => view.State.Revoked.Ids.GetValueOrDefault(id) switch
        {
            null => TooMany,
            "" => new AdminReply($"Revoked the key {shown}. No client was using it: check the id, unless it has been replaced."),
            var name when view.State.Revoked.Names.Contains(name) =>
                new AdminReply($"Revoked the key {shown}. Its name '{name}' is revoked too."),
            var name => new AdminReply(
                $"Revoked the key {shown}. Other keys of the name '{name}' go on, with its queues.{DescribeTransient(deleted)}"),
        };
    }

    private static string DescribeTransient(long? deleted) =>
        deleted > 0 ? $" {deleted} message(s) went with the queues that end with their connections." : "";

    private static long CountWaiting(IStateView state, string key) => state.Queues
        .Where(queue => queue.Filter is null ? Scope.Owns(key, queue.Name) : queue.Owner?.Key == key)
        .Sum(queue => queue.Ready + queue.Unacked);
}
