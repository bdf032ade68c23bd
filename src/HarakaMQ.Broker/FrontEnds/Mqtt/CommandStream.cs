using HarakaMQ.Broker.FrontEnds.Mqtt.Codec;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.FrontEnds.Mqtt;

/// <summary>A packet that is owed to the client, or one filter's part of a SUBACK or an UNSUBACK.</summary>
/// <param name="Type">The packet's type.</param>
/// <param name="PacketId">Its identifier.</param>
/// <param name="Code">What it says, unless its command is refused.</param>
/// <param name="Command">The number of the command whose result it tells, or zero.</param>
/// <param name="HasMore">Whether the next answer is part of the same packet.</param>
internal readonly record struct Answer(
    PacketType Type, ushort PacketId, ReasonCode Code = ReasonCode.Success, long Command = 0, bool HasMore = false);

/// <summary>
/// One of a connection's two streams: numbers its commands, gathers them into bundles, and holds each answer back until all that came
/// before it is committed.
/// </summary>
internal sealed class CommandStream(StreamKind kind, EngineSession session, MqttResources shared)
{
    private const int MaxUnconfirmed = 4096;

    private readonly Deque<(long After, Answer Answer)> _answers = new();
    private BundleWriter? _gathered;
    private long _submitted;
    private int _nextResult;

    /// <summary>The number of the last command.</summary>
    public long Last => _submitted + (_gathered?.Count ?? 0);

    public long Confirmed { get; private set; }

    public long Unconfirmed => Last - Confirmed;

    public bool OwesAnswers => _answers.Count > 0;

    public bool IsSubmitted => _gathered is null;

    /// <summary>What is added after a call that says so goes into one bundle, and so takes effect whole or not at all.</summary>
    public bool HasRoom(int bytes = 0) =>
        _gathered?.HasRoomFor(bytes) != false && Unconfirmed < MaxUnconfirmed && _answers.Count < MaxUnconfirmed;

    /// <summary>Returns the command's number.</summary>
    public long Add(ReadOnlySpan<byte> head, ReadOnlySpan<byte> body = default)
    {
        (_gathered ??= shared.RentBundle()).Add(head, body);
        return Last;
    }

    public long Add(Declaration command) => Add(command.Write(shared.Commands));

    public void Owe(in Answer answer) => _answers.Add((Last, answer));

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

    /// <summary>Takes the next answer that is due, with its command's reply among the results that came with the last confirm.</summary>
    public bool TryTakeAnswer(List<CommandResult> results, out Answer answer, out Reply? reply)
    {
        (answer, reply) = (default, null);
        if (_answers.Count == 0 || _answers[0].After > Confirmed)
            return false;

        answer = _answers.RemoveFirst().Answer;
        if (answer.Command == 0)
            return true;

        while (_nextResult < results.Count && (results[_nextResult].Stream != kind || results[_nextResult].Last < answer.Command))
            _nextResult++;
        reply = _nextResult < results.Count && results[_nextResult].First <= answer.Command ? results[_nextResult].Reply : null;
        return true;
    }
}
