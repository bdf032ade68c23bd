using HarakaMQ.Broker.FrontEnds.Mqtt.Codec;
using HarakaMQ.Broker.FrontEnds.Streams;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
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

/// <summary>Holds each answer back until all commands that came before it are committed.</summary>
internal sealed class AnswerStream(StreamKind kind, EngineSession session, StreamResources shared) : CommandStream(kind, session, shared)
{
    private readonly Deque<(long After, Answer Answer)> _answers = new();

    public bool OwesAnswers => _answers.Count > 0;

    public override bool HasRoom(int bytes = 0) => base.HasRoom(bytes) && _answers.Count < MaxUnconfirmed;

    public void Owe(in Answer answer) => _answers.Add((Last, answer));

    /// <summary>Takes the next answer that is due, with its command's reply among the results that came with the last confirm.</summary>
    public bool TryTakeAnswer(List<CommandResult> results, out Answer answer, out Reply? reply)
    {
        bool isDue = _answers.Count > 0 && _answers[0].After <= Confirmed;
        answer = isDue ? _answers.RemoveFirst().Answer : default;
        reply = answer.Command == 0 ? null : FindReply(results, answer.Command);
        return isDue;
    }
}
