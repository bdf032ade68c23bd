using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.Broker.Management.Admin;

/// <summary>What a caller's key lets an operator do and see, over UDP and HTTP alike.</summary>
internal static class AdminAccess
{
    /// <summary>Why the caller is no operator, or null.</summary>
    public static string? Check(IStateView state, Identity caller) => caller.Name is not { } key ? null
        : state.Revoked.Covers(key, caller.KeyId) ? $"The access key '{key}' has been revoked."
        : !Rights.Read(caller.Rights).IsAdmin ? $"The access key '{key}' lacks the admin right. Use one issued with --admin."
        : null;

    /// <summary>
    /// Why a caller may not see a queue's bodies, or null. With a secret, neither a login on this machine nor the admin right is a
    /// right to read messages.
    /// </summary>
    public static string? Withhold(BrokerView view, Identity? caller, IQueueView queue)
    {
        if (view.Options.Keyring is null)
            return null;

        (Resource resource, string name) = queue.Filter is { } filter ? (Resource.Topic, filter) : (Resource.Queue, queue.Name);
        bool mayRead = caller is { Name: { } key } && (Rights.Read(caller.Rights).Allow(Right.Subscribe, resource, name)
            || (resource == Resource.Queue && Scope.Owns(key, name)));
        return mayRead ? null
            : $"Bodies need a key issued with --admin and --subscribe '{(resource == Resource.Queue ? "queue:" : "")}{Names.Show(name)}'.";
    }
}
