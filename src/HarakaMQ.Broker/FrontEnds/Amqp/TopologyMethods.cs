using HarakaMQ.Broker.FrontEnds.Amqp.Codec;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Channels;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.FrontEnds.Amqp;

/// <summary>Turns the methods on exchanges and queues into commands.</summary>
internal sealed class TopologyMethods(string? user, Calls calls, RandomSource random)
{
    public Verdict Handle(AmqpChannel channel, Method method, ref AmqpReader reader)
    {
        reader.ReadShort();
        string name = reader.ReadName();
        return method switch
        {
            Method.ExchangeDeclare => DeclareExchange(channel, name, ref reader),
            Method.ExchangeDelete => DeleteExchange(channel, name, ref reader),
            Method.QueueDeclare => DeclareQueue(channel, name, ref reader),
            Method.QueueDelete or Method.QueuePurge => Discard(channel, method, channel.QueueNamed(name), ref reader),
            _ => ChangeBinding(channel, method, name, ref reader),
        };
    }

    private Verdict DeclareExchange(AmqpChannel channel, string name, ref AmqpReader reader)
    {
        (string type, Bits flags, ReadOnlyMemory<byte> arguments) = (reader.ReadName(), reader.ReadBits(), reader.ReadTable());
        if (!reader.IsDone)
            return Verdict.Malformed;

        ExchangeKind? kind = ChannelArguments.FindExchangeKind(type);
        if (kind is null && !flags[0])
            return Verdict.Refuse(ReplyCode.CommandInvalid, ChannelArguments.NoExchangeType(type).Message);

        DeclareExchange command = flags[0]
            ? new(name, default, default, default, Passive: true)
            : new(name, kind!.Value, Durable: flags[1], AutoDelete: flags[2], Passive: false)
            {
                Internal = flags[3],
                Alternate = ChannelArguments.ToAlternateExchange(arguments),
            };
        return calls.Make(channel, Method.ExchangeDeclare, command, Method.ExchangeDeclareOk, noWait: flags[4]);
    }

    private Verdict DeleteExchange(AmqpChannel channel, string name, ref AmqpReader reader) =>
        reader.ReadBits() is var flags && reader.IsDone
        ? calls.Make(
            channel, Method.ExchangeDelete, new DeleteExchange(name, IfUnused: flags[0]), Method.ExchangeDeleteOk, noWait: flags[1])
        : Verdict.Malformed;

    private Verdict DeclareQueue(AmqpChannel channel, string name, ref AmqpReader reader)
    {
        (Bits flags, ReadOnlyMemory<byte> arguments) = (reader.ReadBits(), reader.ReadTable());
        if (!reader.IsDone)
            return Verdict.Malformed;

        bool generates = name == "" && !flags[0];
        name = generates ? Scope.GenerateName(user, random) : channel.QueueNamed(name);
        if (name == ChannelArguments.DirectReplyTo)
        {
            Answer(Reply.Success with { Consumers = 1 });
            return Verdict.Done;
        }

        QueueSettings? settings =
            flags[0] ? null : ChannelArguments.ToQueueSettings(durable: flags[1], exclusive: flags[2], autoDelete: flags[3], arguments);
        return calls.Make(channel, Method.QueueDeclare, new DeclareQueue(name, settings, generates), Answer);

        void Answer(Reply reply)
        {
            channel.CurrentQueue = name;
            calls.Answer(
                channel, Method.QueueDeclareOk, noWait: flags[4], it => it.ShortString(name).Count(reply.Messages).Count(reply.Consumers));
        }
    }

    private Verdict Discard(AmqpChannel channel, Method method, string queue, ref AmqpReader reader)
    {
        Bits flags = reader.ReadBits();
        (Declaration command, Method answer, bool noWait) = method == Method.QueuePurge
            ? ((Declaration)new PurgeQueue(queue), Method.QueuePurgeOk, flags[0])
            : (new DeleteQueue(queue, IfUnused: flags[0], IfEmpty: flags[1]), Method.QueueDeleteOk, flags[2]);
        return reader.IsDone
            ? calls.Make(channel, method, command, reply => calls.Answer(channel, answer, noWait, it => it.Count(reply.Messages)))
            : Verdict.Malformed;
    }

    private Verdict ChangeBinding(AmqpChannel channel, Method method, string destination, ref AmqpReader reader)
    {
        (string source, string key) = (reader.ReadName(), reader.ReadName());
        bool noWait = method != Method.QueueUnbind && reader.ReadBits()[0];
        ReadOnlyMemory<byte> arguments = reader.ReadTable();
        if (!reader.IsDone)
            return Verdict.Malformed;

        string queueKey = destination == "" && key == "" ? channel.CurrentQueue : key;
        (BindingChange command, Method answer) = method switch
        {
            Method.QueueBind => ((BindingChange)new Bind(channel.QueueNamed(destination), source, queueKey), Method.QueueBindOk),
            Method.QueueUnbind => (new Unbind(channel.QueueNamed(destination), source, queueKey), Method.QueueUnbindOk),
            Method.ExchangeBind => (new BindExchange(destination, source, key), Method.ExchangeBindOk),
            _ => (new UnbindExchange(destination, source, key), Method.ExchangeUnbindOk),
        };
        return calls.Make(channel, method, ChannelArguments.WithArguments(command, arguments), answer, noWait);
    }
}
