using HarakaMQ.Broker.Checkpoints;
using HarakaMQ.Broker.State;
using HarakaMQ.Storage.Log;
using HarakaMQ.UdpTransport.Arq;

namespace HarakaMQ.Broker.Cluster.PingPong;

/// <summary>Sends a member that is far behind the live segments that it lacks, and then the newest checkpoint.</summary>
internal sealed class CheckpointFeed : IDisposable
{
    private const int PieceBytes = 64 * 1024;

    private readonly Checkpointer _checkpointer;
    private readonly Queue<(ulong Origin, SegmentLog Log, long Start, long End, long Needed)> _segments = new();
    private readonly byte[] _piece = new byte[PieceBytes];
    private ReadOnlyMemory<byte> _checkpoint;
    private long _sentOfSegment;
    private bool _isDone;

    public CheckpointFeed(Journal journal, Checkpointer checkpointer, CheckpointRequest request, ulong receiver)
    {
        CheckpointNeeds needs = checkpointer.Newest!;
        (_checkpointer, _checkpoint) = (checkpointer, checkpointer.ReadNewest());
        checkpointer.Readers++;
        AddSegments(IncomingFolder.Index, journal.Logs.Index, needs.Index, has: 0);
        foreach ((ulong origin, LogNeeds log) in needs.Logs.Where(log => log.Key != receiver && !needs.IsRetired(log.Key)))
            AddSegments(origin, journal.Logs[origin].Log, log, LogPosition.Find(request.Ends, origin) ?? 0);
    }

    /// <exception cref="Storage.StorageDamagedException">A segment has a bad record.</exception>
    public void Fill(LaneSender lane)
    {
        while (lane.HasRoom && _segments.TryPeek(out var segment))
        {
            // The other would store bad records unread, and then count as a good copy of them.
            if (_sentOfSegment == 0)
                segment.Log.Verify(LogFormat.SegmentOf(segment.Start), segment.Needed);

            long position = segment.Start + _sentOfSegment;
            Span<byte> piece = _piece.AsSpan(0, (int)Math.Min(PieceBytes, segment.End - position));
            segment.Log.ReadRaw(LogFormat.SegmentOf(position), LogFormat.OffsetOf(position), piece);
            new ReplicationFrame(ReplicationFrameKind.SegmentPart, new LogPosition(segment.Origin, position), piece).WriteTo(lane);
            _sentOfSegment = position + piece.Length < segment.End ? _sentOfSegment + piece.Length : 0;
            if (_sentOfSegment == 0)
                _segments.Dequeue();
        }

        while (lane.HasRoom && !_isDone)
        {
            int length = Math.Min(PieceBytes, _checkpoint.Length);
            new ReplicationFrame(ReplicationFrameKind.CheckpointPart, default, _checkpoint.Span[..length]).WriteTo(lane);
            _checkpoint = _checkpoint[length..];
            if (length == 0)
                Dispose();
        }
    }

    public void Dispose()
    {
        if (!_isDone)
            _checkpointer.Readers--;
        (_isDone, _checkpoint) = (true, default);
    }

    // A copy that reaches further stays as it is: a cut may have been committed on the strength of it.
    private void AddSegments(ulong origin, SegmentLog log, LogNeeds needs, long has)
    {
        foreach (int segment in needs.Segments.Where(segment => has < needs.From && segment >= LogFormat.SegmentOf(has)))
        {
            long start = LogFormat.Position(segment, 0);
            _segments.Enqueue((origin, log, start, Math.Min(needs.From, start + log.StoredBytesOf(segment)), needs.From));
        }
    }
}
