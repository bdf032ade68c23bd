using System.Text.Json;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.Broker.Management.Admin;

/// <summary>Plans and lists the users.</summary>
internal static class UserChanges
{
    public const int UsersPerReply = 2048;

    private static readonly AdminReply TooLate = AdminReply.Refuse("Nothing changed: the cluster took over a minute to agree. Try again.");

    public static Plan PlanAdd(BrokerView view, string name, User user)
    {
        bool isKnown = view.State.Users.ContainsKey(name);
        string? problem = view.Options.Keyring is null ? "this broker has no secret, and so takes anyone. See 'haraka key init'"
            : AccessKey.CheckName(name) is not null
                ? $"a user's name must be 1 to {AccessKey.MaxNameLength} letters, digits, '.', '_', '-' or '@'"
            : Scope.IsReserved(name) ? $"a name must not begin with '{Names.ReservedPrefix}' or '{Names.ParkedPrefix}'"
            : view.State.Revoked.Names.Contains(name) ? $"the name '{name}' is revoked. First run 'haraka key revoke {name} --undo'"
            : !isKnown && view.State.Users.Count >= Limits.MaxUsers ? $"there are {Limits.MaxUsers} users already"
            : null;
        var done = new AdminReply(isKnown ? $"Replaced the password and the rights of the user '{name}'." : $"Added the user '{name}'.");
        return problem is null
            ? new Plan(RecordKind.SetUser, outcome => outcome is null ? TooLate : done) { Client = name, User = user }
            : Plan.Refuse($"{problem}.");
    }

    public static Plan PlanRemove(BrokerView view, string name)
    {
        var done = new AdminReply(
            $"Removed the user '{name}'. Its lasting sessions go on collecting, until 'haraka key revoke {name} --delete-queues'.");
        return view.State.Users.ContainsKey(name)
            ? new Plan(RecordKind.SetUser, outcome => outcome is null ? TooLate : done) { Client = name }
            : Plan.Refuse($"there is no user '{Names.Show(name)}'. 'haraka user list' shows the names.");
    }

    /// <summary>The first <see cref="UsersPerReply"/> of the users whose names follow <paramref name="after"/>.</summary>
    public static string List(IStateView state, string after) => JsonSerializer.Serialize(
        [
            .. state.Users.Where(user => string.CompareOrdinal(user.Key, after) > 0).OrderBy(user => user.Key, StringComparer.Ordinal)
                .Take(UsersPerReply)
                .Select(user => new UserRow(
                    user.Key, KeyIds.Show(user.Value.Id), FiltersOf(user.Value, Right.Publish), FiltersOf(user.Value, Right.Subscribe),
                    state.Revoked.Covers(user.Key, user.Value.Id))),
        ],
        ViewsJson.Default.UserRowArray);

    private static string[] FiltersOf(User user, Right right) =>
        [.. Rights.Read(user.Rights).Rules.Where(rule => rule.Right == right).Select(rule => rule.Text)];
}
