using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Broker.Cluster.Nodes;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Log.Cuts;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Storage.Log;
using Microsoft.Extensions.Logging;

namespace HarakaMQ.Broker.Cluster.PingPong;

/// <summary>
/// The logs that this member does not copy for now, because an uncommitted publish comes next in them and its disk is nearly full. That
/// happens when a member returns with a long tentative log. The rest of the reserve is kept for the acks in the other logs.
/// </summary>
internal sealed class DeclinedLogs(CopyRoom room, Peers peers, ILogger logger)
{
    private readonly PackBuffer _buffer = new();
    private readonly Dictionary<ulong, (long Position, int Bytes)> _next = [];
    private LogPosition? _missing;

    public bool IsEmpty => _next.Count == 0;

    /// <summary>Whether a voter declines this member's own log, so that nothing that it logs can be committed.</summary>
    public bool IsStranded { get; private set; }

    public bool Contains(ulong origin) => _next.ContainsKey(origin);

    /// <summary>Call it before frames are received, so that a ping without a declined log always comes before one with it.</summary>
    /// <param name="missing">What keeps the next cut from being applied.</param>
    public void Advance(LogPosition? missing)
    {
        _missing = missing;
        foreach ((ulong origin, (long position, int bytes)) in _next)
        {
            if (room.TakesUncommitted(bytes, hasDeclined: true) || IsCommitted(new LogPosition(origin, position)))
                _next.Remove(origin);
        }

        bool wasStranded = IsStranded;
        IsStranded = peers.Up.Exists(peer => peer.Member!.IsVoter && peer.Pong!.HasAny(DiskTrouble.DeclinesYours));
        if (IsStranded && !wasStranded)
            logger.LogStranded();
    }

    /// <summary>Whether a frame is to be dropped, as are all of its log that are still on their way.</summary>
    public bool Declines(ReplicationFrame frame, MemberLog copy)
    {
        if (Contains(copy.Origin))
            return true;

        bool isNext = frame.Kind == ReplicationFrameKind.Record && frame.At.Position == copy.Log.End;
        if (!isNext || room.TakesUncommitted(frame.Content.Length, hasDeclined: false) || IsCommitted(frame.At) || !IsPublish(frame))
            return false;

        _next[copy.Origin] = (frame.At.Position, frame.Content.Length);
        room.ForgetRefusal();
        return true;
    }

    // What a majority has synced without this member is as good as committed.
    private bool IsCommitted(LogPosition record) => (_missing?.Origin == record.Origin && record.Position < _missing?.Position)
        || peers.Up.Count(peer => peer.Member!.IsVoter && peer.Pong!.SyncedIn(record.Origin) > record.Position) > ClusterConfig.Voters / 2;

    private bool IsPublish(ReplicationFrame frame) => LogFormat.IsRecord(frame.At.Position, frame.Content)
        && LogRecord.Read(_buffer, frame.Content[LogFormat.RecordHeaderBytes..])
            is { Kind: RecordKind.Bundle, Stream: StreamKind.Publishes };
}
