using System.Diagnostics.CodeAnalysis;
using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Broker.Cluster.PingPong;
using HarakaMQ.Broker.Management.Admin;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Backup;

/// <summary>
/// One backup. It commits a record of its own, so that its checkpoint has all that any member confirmed before the request.
/// </summary>
[SuppressMessage("Design", "CA1001", Justification = "End disposes the feed.")]
internal sealed class BackupOperation(Journal journal, Ingress ingress, Checkpointer checkpointer, Action wake) : IAdminOperation
{
    // Nothing is freed while a checkpoint is pinned.
    private static readonly TimeSpan StallTime = TimeSpan.FromSeconds(30);

    private long? _barrier;
    private long? _ticket;
    private CheckpointFeed? _feed;
    private LaneSender? _lane;
    private Instant _hadRoomAt = Instant.Never;
    private AdminReply? _refusal;

    public bool HasEnded { get; private set; }

    public AdminReply? Poll(Instant now)
    {
        if (HasEnded)
            return _refusal;

        _barrier ??= ingress.Append(now, new LogRecord { Kind = RecordKind.Tick, Client = "" });
        return _feed?.IsDone == true && _lane!.IsDrained ? new AdminReply("") : null;
    }

    public void Advance(Instant now)
    {
        if (journal.Applied > _barrier)
            _ticket ??= checkpointer.RequestCurrent();
        if (_feed is null && !HasEnded && _ticket is { } ticket && checkpointer.Includes(ticket))
            _feed = new CheckpointFeed(journal.Logs, checkpointer.Pin(), new CheckpointRequest([]), receiver: null, wake, Fail);
        if (_lane?.HasRoom == false && now > _hadRoomAt + StallTime)
            Fail($"nothing of it was taken for {StallTime.TotalSeconds} s");
    }

    public IDiskJob? PollRead() => _feed?.PollRead();

    public void Send(Instant now, Session session)
    {
        session.PostponesRenewal = true;
        _lane = session.Sender(Lane.Bulk);
        _hadRoomAt = _lane.HasRoom ? now : _hadRoomAt;
        _feed?.Fill(_lane);
    }

    public void Fail(string why)
    {
        _refusal ??= AdminReply.Refuse($"The backup failed: {why}.");
        End();
        wake();
    }

    public void End()
    {
        HasEnded = true;
        _feed?.Dispose();
    }
}
