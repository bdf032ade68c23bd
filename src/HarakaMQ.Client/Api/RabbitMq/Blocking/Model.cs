using HarakaMQ.Client.Events;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Client.Runtime;
using Table = System.Collections.Generic.IDictionary<string, object>;

namespace HarakaMQ.Client.Api.RabbitMq.Blocking;

/// <summary>Blocks on a channel. The channel never resumes on its caller's context, so this is safe on any thread.</summary>
internal sealed class Model : IModel
{
    private readonly Channel _channel;
    private EventHandler<BasicNackEventArgs>? _nacks;

    public Model(Channel channel)
    {
        _channel = channel;
        channel.BasicAcksAsync += (_, ack) => BlockingHandler.Run(() => BasicAcks?.Invoke(this, ack));
        channel.BasicReturnAsync += (_, returned) => BlockingHandler.Run(() => BasicReturn?.Invoke(this, returned));
        channel.CallbackExceptionAsync += (_, failure) => BlockingHandler.Run(() => CallbackException?.Invoke(this, failure));
        channel.ChannelShutdownAsync += (_, reason) => BlockingHandler.Run(() => ModelShutdown?.Invoke(this, reason));
    }

    public event EventHandler<BasicAckEventArgs>? BasicAcks;

    // The channel gets a handler only while the app has one, because a refused message is kept unless the app hears of its nack.
    public event EventHandler<BasicNackEventArgs>? BasicNacks
    {
        add => ChangeNackHandlers(() => _nacks += value);
        remove => ChangeNackHandlers(() => _nacks -= value);
    }

    public event EventHandler<BasicReturnEventArgs>? BasicReturn;

    public event EventHandler<CallbackExceptionEventArgs>? CallbackException;

    public event EventHandler<ShutdownEventArgs>? ModelShutdown;

    public int ChannelNumber => _channel.ChannelNumber;

    public bool IsOpen => _channel.IsOpen;

    public bool IsClosed => _channel.IsClosed;

    public ShutdownEventArgs? CloseReason => _channel.CloseReason;

    public string? CurrentQueue => _channel.CurrentQueue;

    public TimeSpan ContinuationTimeout
    {
        get => _channel.ContinuationTimeout;
        set => _channel.ContinuationTimeout = value;
    }

    public ulong NextPublishSeqNo => _channel.Publisher.NextSequenceNumber;

    public static IChannel ChannelOf(IModel model) =>
        (model as Model)?._channel ?? throw new ArgumentException("The model must come from a HarakaMQ connection.", nameof(model));

    public IBasicProperties CreateBasicProperties() => new BasicProperties();

    public void ExchangeDeclare(string exchange, string type, bool durable, bool autoDelete, Table? arguments) =>
        Wait(_channel.ExchangeDeclareAsync(exchange, type, durable, autoDelete, arguments!));

    public void ExchangeDeclareNoWait(string exchange, string type, bool durable, bool autoDelete, Table? arguments) =>
        Wait(_channel.ExchangeDeclareAsync(exchange, type, durable, autoDelete, arguments!, noWait: true));

    public void ExchangeDeclarePassive(string exchange) => Wait(_channel.ExchangeDeclarePassiveAsync(exchange));

    public void ExchangeDelete(string exchange, bool ifUnused) => Wait(_channel.ExchangeDeleteAsync(exchange, ifUnused));

    public void ExchangeDeleteNoWait(string exchange, bool ifUnused) =>
        Wait(_channel.ExchangeDeleteAsync(exchange, ifUnused, noWait: true));

    public QueueDeclareOk QueueDeclare(string queue, bool durable, bool exclusive, bool autoDelete, Table? arguments) =>
        Wait(_channel.QueueDeclareAsync(queue, durable, exclusive, autoDelete, arguments!));

    public void QueueDeclareNoWait(string queue, bool durable, bool exclusive, bool autoDelete, Table? arguments) =>
        Wait(_channel.QueueDeclareAsync(queue, durable, exclusive, autoDelete, arguments!, noWait: true));

    public QueueDeclareOk QueueDeclarePassive(string queue) => Wait(_channel.QueueDeclarePassiveAsync(queue));

    public uint QueueDelete(string queue, bool ifUnused, bool ifEmpty) => Wait(_channel.QueueDeleteAsync(queue, ifUnused, ifEmpty));

    public void QueueDeleteNoWait(string queue, bool ifUnused, bool ifEmpty) =>
        Wait(_channel.QueueDeleteAsync(queue, ifUnused, ifEmpty, noWait: true));

    public uint QueuePurge(string queue) => Wait(_channel.QueuePurgeAsync(queue));

    public void QueueBind(string queue, string exchange, string routingKey, Table? arguments) =>
        Wait(_channel.QueueBindAsync(queue, exchange, routingKey, arguments!));

    public void QueueBindNoWait(string queue, string exchange, string routingKey, Table? arguments) =>
        Wait(_channel.QueueBindAsync(queue, exchange, routingKey, arguments!, noWait: true));

    public void QueueUnbind(string queue, string exchange, string routingKey, Table? arguments) =>
        Wait(_channel.QueueUnbindAsync(queue, exchange, routingKey, arguments!));

    public uint MessageCount(string queue) => QueueDeclarePassive(queue).MessageCount;

    public uint ConsumerCount(string queue) => QueueDeclarePassive(queue).ConsumerCount;

    public void BasicPublish(
        string exchange, string routingKey, bool mandatory, IBasicProperties? basicProperties, ReadOnlyMemory<byte> body) =>
        Wait(_channel.BasicPublishAsync(exchange, routingKey, mandatory, basicProperties, body).AsTask());

    public void BasicQos(uint prefetchSize, ushort prefetchCount, bool global) =>
        Wait(_channel.BasicQosAsync(prefetchSize, prefetchCount, global));

    public string BasicConsume(
        string queue, bool autoAck, string consumerTag, bool noLocal, bool exclusive, Table? arguments, IBasicConsumer consumer)
    {
        ArgumentNullException.ThrowIfNull(consumer);
        return Wait(
            _channel.BasicConsumeAsync(queue, autoAck, consumerTag, noLocal, exclusive, arguments!, new BlockingConsumer(this, consumer)));
    }

    public void BasicCancel(string consumerTag) => Wait(_channel.BasicCancelAsync(consumerTag));

    public BasicGetResult? BasicGet(string queue, bool autoAck) => Wait(_channel.BasicGetAsync(queue, autoAck));

    public void BasicAck(ulong deliveryTag, bool multiple) => Wait(_channel.BasicAckAsync(deliveryTag, multiple).AsTask());

    public void BasicNack(ulong deliveryTag, bool multiple, bool requeue) =>
        Wait(_channel.BasicNackAsync(deliveryTag, multiple, requeue).AsTask());

    public void BasicReject(ulong deliveryTag, bool requeue) => BasicNack(deliveryTag, multiple: false, requeue);

    public void ConfirmSelect() => _channel.Publisher.EnableConfirms();

    public bool WaitForConfirms(TimeSpan timeout, out bool timedOut)
    {
        if (NextPublishSeqNo == 0)
            throw new InvalidOperationException("Confirms are not selected. Call ConfirmSelect first.");

        using var limit = new CancellationTokenSource(timeout);
        _channel.Publisher.IsWaitedFor = true;
        try
        {
            Wait(
                _channel.WaitForConfirmsAsync(
                    timeout == Timeout.InfiniteTimeSpan ? ContinuationTimeout : Timeout.InfiniteTimeSpan, limit.Token));
            timedOut = false;
        }
        catch (Exception error) when (error is OperationCanceledException or BrokerUnreachableException or AuthenticationFailureException)
        {
            // The app is told that its messages stay saved.
            _channel.Publisher.IsWaitedFor = false;
            if (error is not OperationCanceledException)
                throw;
            timedOut = true;
        }

        return !timedOut && !_channel.Publisher.TakeDropped();
    }

    public void WaitForConfirmsOrDie(TimeSpan timeout)
    {
        if (!WaitForConfirms(timeout, out bool timedOut))
        {
            throw new IOException(timedOut
                ? $"Timed out waiting for confirms from {_channel.Runtime.AddressesTried}. "
                    + "The messages stay in the outbox: do not send them again."
                : "The outbox or a queue was full, and dropped some of the messages.");
        }
    }

    public void Close(ushort replyCode, string replyText) => Wait(_channel.CloseAsync(replyCode, replyText));

    public void Dispose() => _channel.Dispose();

    private static void Wait(Task task) => task.GetAwaiter().GetResult();

    private static T Wait<T>(Task<T> task) => task.GetAwaiter().GetResult();

    private void ChangeNackHandlers(Action change)
    {
        lock (_channel.Runtime.Gate)
        {
            _channel.BasicNacksAsync -= RaiseNackAsync;
            change();
            if (_nacks is not null)
                _channel.BasicNacksAsync += RaiseNackAsync;
        }
    }

    private Task RaiseNackAsync(object sender, BasicNackEventArgs nack) => BlockingHandler.Run(() => _nacks?.Invoke(this, nack));
}
