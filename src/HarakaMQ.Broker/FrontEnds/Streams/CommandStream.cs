using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.FrontEnds.Streams;

/// <summary>One of a connection's two streams: numbers its commands, and gathers them into bundles.</summary>
internal class CommandStream(StreamKind kind, EngineSession session, StreamResources shared)
{
    protected const int MaxUnconfirmed = 4096;

    private BundleWriter? _gathered;
    private long _submitted;
    private int _nextResult;

    /// <summary>The number of the last command.</summary>
    public long Last => _submitted + (_gathered?.Count ?? 0);

    public long Confirmed { get; private set; }

    public long Unconfirmed => Last - Confirmed;

    public bool IsSubmitted => _gathered is null;

    /// <summary>What is added after a call that says so goes into one bundle, and so takes effect whole or not at all.</summary>
    public virtual bool HasRoom(int bytes = 0) => _gathered?.HasRoomFor(bytes) != false && Unconfirmed < MaxUnconfirmed;

    /// <summary>Returns the command's number.</summary>
    public long Add(ReadOnlySpan<byte> head, ReadOnlySpan<byte> body = default)
    {
        (_gathered ??= shared.RentBundle()).Add(head, body);
        return Last;
    }

    public long Add(Declaration command) => Add(command.Write(shared.Commands));

    public void Settle(long queue, long offset, Disposition disposition = Disposition.Acknowledge, int deliveryCount = 0) =>
        Add(new Settlement(queue, offset - (Last + 1), disposition, deliveryCount).Write(shared.Commands));

    /// <summary>True if this made room. What the engine does not take now is kept, and the connection is woken for it.</summary>
    public bool TrySubmit(Instant now)
    {
        if (_gathered is not { } bundle)
            return false;

        Submission submission = session.Submit(now, kind, new BundleHeader(session.Request.Run, _submitted + 1, Confirmed), bundle.Written);
        Invariant.Assert(submission != Submission.Malformed, "A front end's own bundles are well formed.");
        if (submission != Submission.Accepted)
            return false;

        _submitted = Last;
        Discard();
        return true;
    }

    public void Discard()
    {
        if (_gathered is not null)
            shared.Return(_gathered);
        _gathered = null;
    }

    public void HandleConfirmed(RunCount confirmed)
    {
        Confirmed = confirmed.Applied;
        _nextResult = 0;
    }

    /// <summary>Finds a command's reply among the results that came with the last confirm. Ask in the order of the commands.</summary>
    public Reply? FindReply(List<CommandResult> results, long command)
    {
        while (_nextResult < results.Count && (results[_nextResult].Stream != kind || results[_nextResult].Last < command))
            _nextResult++;
        return _nextResult < results.Count && results[_nextResult].First <= command ? results[_nextResult].Reply : null;
    }
}
