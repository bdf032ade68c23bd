using HarakaMQ.Broker.Queues;
using HarakaMQ.Broker.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Links;

/// <summary>Takes an operator's purge or delete through the log, and words what came of it.</summary>
internal sealed class QueueErrand(Switchboard board, Session session, QueueChange change)
{
    private const int MaxNamesakesShown = 4;

    private SmartQueue? _queue;
    private long? _position;
    private AdminReply? _reply;

    private string Name => Names.Show(change.Name);

    /// <summary>Call again until it gives the reply.</summary>
    public AdminReply? Pursue(Instant now, ref bool isUnderWay)
    {
        if (isUnderWay)
            return _reply;
        if (board.Cluster.QuorumState == QuorumState.Minority)
            return AdminReply.Refuse("Nothing changed: this broker is cut off from the majority. Ask another member.");
        if (!board.Cluster.IsCurrent)
            return null;

        SmartQueue[] named =
            [.. board.Journal.State.Queues.Values.Where(queue => queue.Name == change.Name && (change.Id == 0 || queue.Id == change.Id))];
        if (named.Length == 0)
            return AdminReply.Refuse($"Nothing changed: there is no queue '{Name}'. 'haraka queue list' shows the names.");
        if (named.Length > 1)
        {
            IEnumerable<string> choices = named.Take(MaxNamesakesShown).Select(
                queue => $"{queue.Id} for {(queue.Filter is null ? "the queue" : $"the subscription to '{Names.Show(queue.Filter)}'")}");
            return AdminReply.Refuse(
                $"Nothing changed: {named.Length} queues are named '{Name}'. Add --queue-id with {string.Join(", or ", choices)}.");
        }

        (_queue, isUnderWay) = (named[0], true);
        _position = board.Journal.Append(
            now, new LogRecord { Kind = change.IsDelete ? RecordKind.Delete : RecordKind.Purge, Client = "", Queue = _queue.Id });
        board.Errands[_position.Value] = this;
        return null;
    }

    public void HandleApplied(long? discarded)
    {
        _reply = discarded is null
            ? AdminReply.Refuse($"Nothing changed: '{Name}' was deleted meanwhile, or the cluster took over a minute to agree. Try again.")
            : new AdminReply(change.IsDelete
                ? $"Deleted '{Name}' and its {discarded} message(s)."
                    + (_queue!.Filter is null ? "" : " If its client comes back or is still there, it is warned and subscribes anew.")
                : $"Purged {discarded} message(s) from '{Name}'."
                    + (_queue!.Unacked == 0 ? "" : $" {_queue.Unacked} that consumers hold are left."));
        board.Listener.Wake(session);
    }

    public void Abandon()
    {
        if (_position is { } position)
            board.Errands.Remove(position);
    }
}
