using System.Buffers;
using HarakaMQ.Broker.Checkpoints;
using HarakaMQ.Broker.State;
using HarakaMQ.Storage;
using HarakaMQ.Storage.Files;
using HarakaMQ.Storage.Log;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Cluster.PingPong;

/// <summary>
/// Copies another member's checkpoint into the incoming folder. Nothing may be applied or copied meanwhile. However it ends, the
/// broker is then built anew from its folder.
/// </summary>
internal sealed class CheckpointFetch(Journal journal, IncomingFolder folder, Peer source) : IDiskJob
{
    private readonly Session _session = source.Session!;
    private readonly ArrayBufferWriter<byte> _checkpoint = new();
    private Stage _stage;

    private enum Stage
    {
        Syncing,
        Copying,
        Copied,
        Sealing,
        Ended,
    }

    public bool HasEnded => _stage == Stage.Ended;

    public void Advance()
    {
        if (_stage < Stage.Copied && source.Session != _session)
            _stage = Stage.Ended;

        // The request says what need not be sent, and a power cut must not make that untrue.
        if (_stage == Stage.Syncing && journal.Logs.All.All(member => member.Origin == journal.Self || member.Log.Synced == member.Log.End))
        {
            folder.Clear();
            source.Send(Lane.Urgent, new CheckpointRequest([.. journal.Logs.All.Select(it => new LogPosition(it.Origin, it.Log.Synced))]));
            _session.PostponesRenewal = true;
            _stage = Stage.Copying;
        }

        LaneReceiver lane = _session.Receiver(Lane.Bulk);
        for (; _stage == Stage.Copying && lane.TryPeek(out ReadOnlySpan<byte> bytes); lane.Consume())
            Take(ReplicationFrame.Read(bytes));
    }

    public IDiskJob? PollSeal()
    {
        if (_stage != Stage.Copied)
            return null;

        _stage = Stage.Sealing;
        return this;
    }

    void IDiskJob.Run() => folder.Seal(_checkpoint.WrittenSpan.ToArray());

    void IDiskJob.Complete() => _stage = Stage.Ended;

    private void Take(ReplicationFrame parcel)
    {
        if (parcel.Kind == ReplicationFrameKind.SegmentPart)
        {
            using IFile file = folder.OpenSegment(parcel.At.Origin, LogFormat.SegmentOf(parcel.At.Position));
            file.Write(LogFormat.OffsetOf(parcel.At.Position), parcel.Content);
        }
        else if (parcel.Kind == ReplicationFrameKind.CheckpointPart)
        {
            _checkpoint.Write(parcel.Content);
            _stage = parcel.Content.IsEmpty ? Stage.Copied : _stage;
        }
    }
}
