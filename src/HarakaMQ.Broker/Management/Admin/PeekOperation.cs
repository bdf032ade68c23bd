using System.Text.Json;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport.Security;

namespace HarakaMQ.Broker.Management.Admin;

/// <summary>Replies with a <see cref="PeekReport"/>, which is taken again until its messages are loaded.</summary>
internal sealed class PeekOperation(BrokerView view, AdminCommand command, Identity? caller, Action wake) : IAdminOperation
{
    private readonly MessageSampler _sampler = new(wake);
    private IQueueView? _queue;
    private int _loads;

    public AdminReply? Poll(Instant now)
    {
        bool isFound = _queue is not null && view.State.FindQueue(_queue.Id) == _queue;
        if (!isFound && QueueChanges.Find(view.State, command.Name, command.Id, out _queue) is { } problem)
            return AdminReply.Refuse($"Not shown: {problem}");

        QueuePeek peek = PeekReport.Take(view, now, _sampler, _queue!, queue => AdminAccess.Withhold(view, caller, queue));
        return _sampler.TakeLoad() is null || ++_loads == StateReader.MaxLoads
            ? new AdminReply(JsonSerializer.Serialize(peek, ViewsJson.Default.QueuePeek))
            : null;
    }
}
