using HarakaMQ.Broker.Queues;
using HarakaMQ.Broker.Routing;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.State;

/// <summary>Applies committed records. Deterministic: the same records give the same state, on replay and on any broker.</summary>
internal sealed class StateMachine
{
    private readonly BrokerState _state;
    private readonly Router _router;
    private readonly TopologyCommands _topology;
    private readonly ConsumerCommands _consumers;
    private readonly ClientRuns _runs;
    private readonly OperatorCommands _operator;
    private readonly PackBuffer _recordBuffer = new();
    private readonly PackBuffer _commandBuffer = new();

    public StateMachine(BrokerState state, IMessageSource messages)
    {
        _state = state;
        _router = new Router(state, messages);
        _topology = new TopologyCommands(state);
        _consumers = new ConsumerCommands(state, _topology);
        _runs = new ClientRuns(state, _consumers, _router);
        Effects = new Effects([], state.Context.Assignments);
        _operator = new OperatorCommands(state, _consumers, Effects);
    }

    public Effects Effects { get; }

    /// <param name="at">Where the record is.</param>
    /// <param name="payload">The record.</param>
    /// <param name="cutTime">Stands in for its stamp unless zero, so that a member's bad clock expires nothing.</param>
    public void Apply(LogPosition at, ReadOnlySpan<byte> payload, long cutTime)
    {
        LogRecord record = LogRecord.Read(_recordBuffer, payload);
        _state.Time = Math.Max(_state.Time + 1, cutTime == 0 ? record.Stamp : cutTime);
        _state.Context.Floor = Math.Max(_state.Context.Floor, record.Floor);
        _state.TouchExpired();
        _router.Settle();

        if (record.Kind is RecordKind.Revoke or RecordKind.Unrevoke)
        {
            ChangeKey(record.Client.ToString(), record.Kind);
            return;
        }

        if (record.Kind is RecordKind.Purge or RecordKind.Delete)
        {
            Effects.QueueChanges.Add((at, _operator.Apply(record)));
            _router.Settle();
            return;
        }

        ClientRecord? client = _state.FindClient(record.Client);
        if (!ClientRuns.Counts(record, at.Origin, client) || (record.Kind != RecordKind.Forget && _state.IsRevoked(record.Client)))
        {
            if (record.Kind is RecordKind.Hello or RecordKind.Bundle)
                Effects.Void.Add((record.Client.ToString(), at));
            return;
        }

        client = record.Kind == RecordKind.Hello ? _runs.Greet(record.Client, at.Origin, record.ConnectRecord) : client!;
        client.LastSeen = _state.Time;
        Effects.Clients.Add(client);
        switch (record.Kind)
        {
            case RecordKind.Bundle:
                ApplyBundle(client, at, record);
                break;
            case RecordKind.Lapse:
                _runs.Lapse(client);
                Effects.Lapsed.Add((client.Name, at.Origin));
                break;
            case RecordKind.Forget:
                _runs.Forget(client);
                break;
        }

        _router.Settle();
    }

    private void ChangeKey(string key, RecordKind change)
    {
        if (change == RecordKind.Revoke)
            _runs.Revoke(key);
        else
            _state.Revoked.Remove(key);
        _router.Settle();
        Effects.Keys.Add(key);
    }

    private void ApplyBundle(ClientRecord client, LogPosition at, in LogRecord record)
    {
        var source = new Source(client, record.Stream, record.Header.Run);
        Admission admission = client.Receiver(record.Stream).Admit(record.Header, record.Count);
        if (client.Receiver(record.Stream).Applied(record.Header.Run) < record.Header.First)
            Effects.Void.Add((client.Name, at));
        _runs.NoteBundle(client, record.Stream, record.Header, admission);
        _router.Settle();

        var reader = new BundleReader(record.Bundle);
        long number = record.Header.First;
        for (long repeats = admission.Repeats; reader.NextSeries();)
        {
            int skip = (int)Math.Min(repeats, reader.Remaining);
            int count = reader.Remaining - skip;
            reader.Skip(skip);
            (repeats, number) = (repeats - skip, number + skip);
            if (count == 0)
                continue;

            int start = reader.Offset;
            reader.Skip(count);
            ApplySeries(
                source, number, reader.Head,
                new MessageSpan(at, reader.SeriesOffset, skip, count, reader.Head.Length + reader.Offset - start));
            number += count;
        }
    }

    private void ApplySeries(Source source, long number, ReadOnlySpan<byte> head, MessageSpan span)
    {
        Reply? reply = null;
        switch (Command.KindOf(head))
        {
            case CommandKind.Publish when source.Stream == StreamKind.Publishes:
                reply = _router.Publish(head, span);
                break;
            case CommandKind.Ack or CommandKind.Nack when Settlement.Read(_commandBuffer, head) is { } settlement:
                _consumers.Apply(source.Client, settlement, number, span.Count);
                break;
            case CommandKind.Will:
                reply = _router.Check(head, out _);
                if (reply is null && source.IsLive)
                    _runs.SetWill(source.Client, span.After(span.Count - 1));
                break;
            case CommandKind.Forbidden when Declaration.Read(_commandBuffer, head) is Forbidden forbidden:
                reply = Refusals.Forbidden(source.Client.Key, forbidden.Lacking);
                break;
            case var _ when Declaration.Read(_commandBuffer, head) is { } declaration:
                for (int index = 0; index < span.Count; index++)
                    Finish(source, number + index, 1, Declare(source, declaration));
                break;
            default:
                reply = Reply.UnknownCommand;
                break;
        }

        Finish(source, number + span.Count - 1, span.Count, reply);
    }

    private void Finish(Source source, long last, int count, Reply? reply)
    {
        _router.Settle();
        if (reply is not null && (reply.Code != ReplyCode.Success || source.AwaitsAnswer))
            source.Client.Remember(new CommandResult(source.Stream, source.Run, last, count, reply));
    }

    private Reply? Declare(Source source, Declaration declaration)
    {
        ClientRecord client = source.Client;
        return declaration switch
        {
            Subscribe command => _consumers.Apply(client, command, source.IsLive),
            Unsubscribe command => _consumers.Apply(client, command),
            Cancel command => source.Run == client.PresentRun ? _consumers.Apply(client, command) : null,
            Close command => source.Run == client.PresentRun ? _runs.Close(client, command) : null,

            // A run that has ended holds nothing, and a call that it waited for in vain is not made up for by a later one.
            ConsumerRequest or DeclareQueue { Settings: null or { Exclusive: true } } or DeclareExchange { Passive: true }
                when !source.IsLive => null,
            PurgeQueue or DeleteQueue or DeleteExchange when !source.IsLive && source.Stream == StreamKind.Control => null,

            Consume command => _consumers.Apply(client, command),
            Get command => _consumers.Apply(client, command),
            DeclareExchange command => _topology.Apply(client, command),
            DeleteExchange command => _topology.Apply(command),
            DeclareQueue command => _topology.Apply(client, command),
            DeleteQueue command => _topology.Apply(client, command),
            PurgeQueue command => _topology.Apply(client, command),
            Bind command => _topology.Apply(client, command),
            Unbind command => _topology.Apply(client, command),
            _ => Reply.UnknownCommand,
        };
    }

    /// <summary>Where a command comes from. Declarations that wait for no answer travel among the publishes, in their order.</summary>
    private readonly record struct Source(ClientRecord Client, StreamKind Stream, ulong Run)
    {
        public bool IsLive => Run == Client.Run;

        public bool AwaitsAnswer => IsLive && Stream == StreamKind.Control;
    }
}
