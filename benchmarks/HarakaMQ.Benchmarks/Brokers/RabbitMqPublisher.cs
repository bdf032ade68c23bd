using HarakaMQ.Benchmarks.Platform;
using RabbitMQ.Client;

namespace HarakaMQ.Benchmarks.Brokers;

/// <summary>Follows confirms by event, because the client's own tracking adds a header and a task to each message.</summary>
internal sealed class RabbitMqPublisher : IPublisher
{
    private const int MaxUnconfirmed = 10_000;

    private readonly IConnection _connection;
    private readonly IChannel _channel;
    private readonly string _exchange;
    private readonly TopicCycle _keys;
    private readonly BasicProperties? _persistent;
    private readonly HashSet<long> _confirmedEarly = [];
    private readonly AwaitableCounter _confirmed = new();
    private long _published;

    public RabbitMqPublisher(IConnection connection, IChannel channel, string exchange, TopicCycle keys, bool confirms)
    {
        _connection = connection;
        _channel = channel;
        _exchange = exchange;
        _keys = keys;
        _persistent = confirms ? new BasicProperties { Persistent = true } : null;
        channel.BasicAcksAsync += (_, ack) =>
        {
            long through = ack.Multiple ? Math.Max(_confirmed.Value, (long)ack.DeliveryTag) : _confirmed.Value;
            if ((long)ack.DeliveryTag > through)
                _confirmedEarly.Add((long)ack.DeliveryTag);
            while (_confirmedEarly.Remove(through + 1))
                through++;
            _confirmed.Add(through - _confirmed.Value);
            return Task.CompletedTask;
        };
    }

    public bool HasProperties { get; init; }

    public async ValueTask PublishAsync(ReadOnlyMemory<byte> body)
    {
        if (_persistent is null)
        {
            await _channel.BasicPublishAsync(_exchange, _keys.Next(), body);
            return;
        }

        await _confirmed.WaitForAsync(++_published - MaxUnconfirmed);
        BasicProperties properties = !HasProperties ? _persistent : new BasicProperties
        {
            Persistent = true,
            MessageId = Guid.NewGuid().ToString(),
            ContentType = "application/json",
            Headers = new Dictionary<string, object?> { ["sequence"] = _published },
        };
        await _channel.BasicPublishAsync(_exchange, _keys.Next(), mandatory: false, properties, body);
    }

    public Task WaitForConfirmsAsync() => _confirmed.WaitForAsync(_published);

    public ValueTask DisposeAsync() => _connection.DisposeAsync();
}
