using HarakaMQ.Broker.Access;
using HarakaMQ.Broker.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Links;

/// <summary>Appends the bundles of one session's two streams to the log, and says what has come of them.</summary>
internal sealed class StreamIntake(Switchboard board, ClientLink link)
{
    // For each stream: the runs that the client awaits confirms of, each with the number through which its outcomes are sent or seen.
    private readonly List<RunCount>[] _runs = [[], []];
    private readonly Censor? _censor = link.Permissions is { } permissions ? new Censor(permissions, board.Buffer) : null;
    private long _outcomesSent;
    private StatusCode _disk = StatusCode.Welcome;

    public bool WaitsForRoom { get; set; }

    private Journal Journal => board.Journal;

    private Session Session => link.Session;

    /// <summary>Control commands go first: a client may rely on those that have arrived being logged before later publishes.</summary>
    public void Receive(Instant now, ClientRecord? client)
    {
        Receive(now, client, StreamKind.Control, Session.Receiver(Lane.Control));
        Receive(now, client, StreamKind.Publishes, Session.Receiver(Lane.Bulk));
    }

    /// <summary>Sends the outcomes that are new, and gives the standing that may follow them.</summary>
    public SessionStatus TellOutcomes(ClientRecord client, QuorumState reach)
    {
        foreach (CommandResult outcome in client.Results)
        {
            List<RunCount> runs = _runs[(int)outcome.Stream];
            if (RunCount.IndexOf(runs, outcome.Run) is >= 0 and var index && outcome.Last > runs[index].Applied)
            {
                Session.Sender(Lane.Urgent).Write(new ResultMessage(outcome).Write(board.Buffer));
                runs[index] = new RunCount(outcome.Run, outcome.Last);
                _outcomesSent++;
            }
        }

        (RunCount control, RunCount publishes) = (Confirmed(client, StreamKind.Control), Confirmed(client, StreamKind.Publishes));
        return new SessionStatus(
            _disk, reach, client.ResetAt, client.LapsedAt, _outcomesSent, control.Run, control.Applied, publishes.Run, publishes.Applied);
    }

    private RunCount Confirmed(ClientRecord client, StreamKind stream)
    {
        List<RunCount> runs = _runs[(int)stream];
        for (int index = runs.Count - 1; index >= 0; index--)
        {
            if (client.Receiver(stream).Applied(runs[index].Run) is > 0 and var applied)
                return runs[index] with { Applied = applied };
        }

        return default;
    }

    private void Receive(Instant now, ClientRecord? client, StreamKind stream, LaneReceiver lane)
    {
        for (; !link.IsClosed && lane.TryPeek(out ReadOnlySpan<byte> message); lane.Consume())
        {
            if (!HasRoom(stream))
                return;

            if (lane.TakesLarge)
                board.LargeMessages.Release(link);
            lane.TakesLarge = false;
            if (!TryAppend(now, client, stream, message))
                return;
        }

        // A message larger than the window is let in only when it can be stored, and only a few at a time.
        if (!link.IsClosed && stream == StreamKind.Publishes && lane is { TakesLarge: false, AwaitsLarge: true } && HasRoom(stream)
            && Session.RequireConfirmation())
        {
            lane.TakesLarge = board.LargeMessages.TryAcquire(link);
            lane.TryPeek(out _);
        }
    }

    private bool TryAppend(Instant now, ClientRecord? client, StreamKind stream, ReadOnlySpan<byte> message)
    {
        var reader = new WireReader(message);
        BundleHeader header = BundleHeader.Read(ref reader);
        long count = BundleReader.CountCommands(reader.Rest);
        long last = header.First + count - 1;
        List<RunCount> runs = _runs[(int)stream];
        if (count == 0 || last - header.Confirmed > BundleHeader.MaxUnconfirmed || runs.Count > BundleHeader.MaxRunsAhead + 1)
        {
            board.CloseAsMalformed(Session);
            return false;
        }

        // A finished run is forgotten in time, and a replayed opening must not bring it back as new.
        if (header.Run != link.Hello.Run && !Session.RequireConfirmation())
            return false;

        if (runs.Count == 0 || runs[^1].Run != header.Run)
            runs.Add(new RunCount(header.Run, header.Confirmed));
        if (!header.IsAhead)
            runs.RemoveRange(0, runs.Count - 1);

        string name = link.Name;
        if (!(last <= client?.Receiver(stream).Applied(header.Run)) && !Journal.Pending.Holds(name, stream, header.Run, last))
        {
            Journal.Append(now, new LogRecord
            {
                Kind = RecordKind.Bundle,
                Client = name,
                Stream = stream,
                Header = header,
                Count = count,
                Bundle = _censor is null ? reader.Rest : _censor.Pass(reader.Rest),
            });
        }

        return true;
    }

    // A lane that is not read fills up, and that stops the client's sending.
    private bool HasRoom(StreamKind stream)
    {
        if (stream == StreamKind.Publishes)
            _disk = board.Disk.Check();

        // Acks pass a full disk because they free it, which they cannot do until they are committed.
        bool hasRoom = stream == StreamKind.Publishes ? Journal.HasRoom && _disk == StatusCode.Welcome && !WaitsForRoom
            : !link.AwaitsCommit || (Journal.HasRoom && (board.Cluster.QuorumState == QuorumState.Majority || board.Disk.Check() == StatusCode.Welcome));
        if (!hasRoom && !WaitsForRoom)
            board.WaitForRoom(link);
        WaitsForRoom |= !hasRoom;
        return hasRoom;
    }
}
