using System.Buffers.Binary;
using HarakaMQ.Broker.Cluster.Consensus;
using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Engine.Log;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Protocol;
using HarakaMQ.Storage.Log;
using HarakaMQ.UdpTransport.Arq;

namespace HarakaMQ.Broker.Cluster.PingPong;

/// <summary>Sends one member the records and cuts that its pings ask for, a record of each log in turn.</summary>
internal sealed class RecordFeed(Journal journal, CutLog cuts, ForkGuard forks, Action wake)
{
    private const int PieceBytes = 64 * 1024;

    private readonly PackBuffer _buffer = new();
    private List<Cursor> _cursors = [];
    private long _nextCut;
    private int _turn;

    // What is left of a large record. It goes from the log a piece at a time, and the receiver checks it.
    private (LogPosition Record, int Start, int Length) _rest;

    /// <summary>A ping does not know what is on its way, so a log that is already flowing goes on from where it is.</summary>
    public void Follow(Ping ping)
    {
        List<Cursor> cursors = [];
        foreach ((ulong origin, long end) in ping.Wants)
        {
            Cursor cursor = _cursors.Find(known => known.Origin == origin) ?? new Cursor(origin);
            cursor.Position = Math.Max(cursor.Position, end);
            if (origin != journal.Self || forks.CouldHave(end))
                cursors.Add(cursor);
        }

        _cursors = cursors;
        _nextCut = ping.CutsFrom == 0 ? 0 : Math.Max(_nextCut, ping.CutsFrom);
    }

    /// <summary>Sends nothing more, once the record that it has begun is out.</summary>
    public void Stop()
    {
        _cursors = [];
        _nextCut = 0;
    }

    /// <summary>Whether it is in the middle of a frame, so that nothing else may be written to the lane.</summary>
    public bool IsBusy => _rest.Length > 0;

    /// <summary>False if the session cannot go on, because a record that is partly sent has left the log.</summary>
    public bool TryFill(LaneSender lane)
    {
        for (int idle = 0; lane.HasGrowingRoom;)
        {
            if (IsBusy)
            {
                Lookup lookup = journal.Messages.FindPart(_rest.Record, _rest.Start, wake, out ReadOnlySpan<byte> bytes);
                if (lookup != Lookup.Found)
                    return lookup == Lookup.Loading;

                int piece = Math.Min(bytes.Length, Math.Min(_rest.Length, PieceBytes));
                bytes[..piece].CopyTo(lane.Extend(piece));
                _rest = _rest with { Start = _rest.Start + piece, Length = _rest.Length - piece };
            }
            else if (_nextCut > cuts.Base.Index && _nextCut <= cuts.Committed.Index)
            {
                new ReplicationFrame(ReplicationFrameKind.Cut, default, cuts[_nextCut++].Write(_buffer)).WriteTo(lane);
            }
            else if (idle < _cursors.Count)
            {
                idle = TrySendNext(_cursors[_turn = (_turn + 1) % _cursors.Count], lane) ? 0 : idle + 1;
            }
            else
            {
                break;
            }
        }

        return true;
    }

    private bool TrySendNext(Cursor cursor, LaneSender lane)
    {
        if (journal.Logs.Find(cursor.Origin)?.Log is not { } log)
            return false;

        // A position must never change its content, so a record leaves its origin only when synced there.
        bool isOwn = cursor.Origin == journal.Self;
        int segment = LogFormat.SegmentOf(cursor.Position);
        if (cursor.Position >= (isOwn ? log.Synced : log.End) || log.EndOf(segment) is not { } segmentEnd)
            return false;

        var at = new LogPosition(cursor.Origin, cursor.Position);
        if (cursor.Position == segmentEnd)
        {
            new ReplicationFrame(ReplicationFrameKind.SegmentEnd, at).WriteTo(lane);
            cursor.Position = LogFormat.SegmentStart(segment + 1);
        }
        else
        {
            // A missing record need not be damage, since the position came from the peer. Real damage shows when it is applied or
            // delivered.
            if (journal.Messages.FindPart(at, start: 0, wake, out ReadOnlySpan<byte> start) != Lookup.Found)
                return false;

            int length = LogFormat.RecordHeaderBytes + BinaryPrimitives.ReadInt32LittleEndian(start);
            start = start[..Math.Min(start.Length, PieceBytes)];
            _rest = (at, start.Length, length - start.Length);
            new ReplicationFrame(ReplicationFrameKind.Record, at, start).WriteTo(lane, bytesToFollow: _rest.Length);
            cursor.Position += length;
        }

        if (isOwn)
            forks.NotePassedOn(cursor.Position);
        return true;
    }

    private sealed class Cursor(ulong origin)
    {
        public ulong Origin => origin;

        public long Position { get; set; }
    }
}
