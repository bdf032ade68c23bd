using System.Collections.Concurrent;
using System.Text;

namespace Compatibility;

/// <summary>The blocking calls of RabbitMQ.Client 6.</summary>
public sealed class ModelScenarios(Server server)
{
    [Fact]
    public async Task A_request_gets_its_reply_with_manual_acks_and_calls_from_inside_the_handler()
    {
        using IConnection connection = server.Factory().CreateConnection();
        using IModel model = connection.CreateModel();
        string requests = model.QueueDeclare();
        string replies = model.QueueDeclare().QueueName;
        model.BasicQos(0, 1, false);
        var worker = new EventingBasicConsumer(model);
        worker.Received += (_, request) =>
        {
            IBasicProperties answer = model.CreateBasicProperties();
            answer.CorrelationId =
                $"{request.BasicProperties.CorrelationId} {request.BasicProperties.DeliveryMode == 2} {model.ConsumerCount(requests)}";
            model.BasicPublish("", request.BasicProperties.ReplyTo, answer, request.Body.ToArray());
            model.BasicAck(request.DeliveryTag, multiple: false);
        };
        var answers = new ConcurrentQueue<string>();
        var caller = new EventingBasicConsumer(model);
        caller.Received += (_, reply) =>
            answers.Enqueue($"{reply.BasicProperties.CorrelationId} {Encoding.UTF8.GetString(reply.Body.Span)}");
        model.BasicConsume(queue: requests, autoAck: false, consumer: worker);
        model.BasicConsume(consumer: caller, queue: replies, autoAck: true);

        foreach (string id in new[] { "a", "b" })
        {
            IBasicProperties properties = model.CreateBasicProperties();
            properties.CorrelationId = id;
            properties.ReplyTo = replies;
            properties.DeliveryMode = 2;
            model.BasicPublish(exchange: "", routingKey: requests, basicProperties: properties, body: Encoding.UTF8.GetBytes(id + id));
        }

        await Eventually.Until(() => answers.Count == 2, "both were answered");
        Assert.Equal(["a True 1 aa", "b True 1 bb"], answers);
    }

    [Fact]
    public async Task Confirms_are_numbered_from_the_select_and_can_be_waited_for()
    {
        using IConnection connection = server.Factory().CreateConnection();
        using IModel model = connection.CreateModel();
        string queue = model.QueueDeclare();
        var events = new ConcurrentQueue<ulong>();
        model.BasicAcks += (_, ack) => events.Enqueue(ack.DeliveryTag);
        model.BasicReturn += (_, returned) => events.Enqueue(returned.ReplyCode);
        model.BasicPublish("", queue, null, new byte[1]);
        Assert.Equal(0ul, model.NextPublishSeqNo);
        Assert.Throws<InvalidOperationException>(() => model.WaitForConfirms());

        model.ConfirmSelect();
        model.BasicPublish("", queue, null, new byte[1]);
        model.WaitForConfirmsOrDie(Eventually.Limit);
        model.BasicPublish("", "nowhere", true, null, new byte[1]);

        Assert.True(model.WaitForConfirms());
        Assert.Equal((3ul, 2u), (model.NextPublishSeqNo, model.MessageCount(queue)));
        await Eventually.Until(() => events.Count == 3, "the events came");
        Assert.Equal([1, 312, 2], events.ToArray());
    }

    [Fact]
    public async Task A_refusal_closes_the_model_and_closing_the_connection_is_announced()
    {
        using IConnection connection = server.Factory().CreateConnection("label");
        IModel model = connection.CreateModel();
        var codes = new ConcurrentQueue<ushort>();
        model.ModelShutdown += (_, reason) => codes.Enqueue(reason.ReplyCode);
        connection.ConnectionShutdown += (_, reason) => codes.Enqueue(reason.ReplyCode);

        var error = Assert.ThrowsAny<OperationInterruptedException>(() => model.QueueDeclarePassive("no such queue"));
        await Eventually.Until(() => !codes.IsEmpty, "the model's shutdown was raised");
        connection.Close();

        Assert.Equal(404, error.ShutdownReason.ReplyCode);
        Assert.Throws<AlreadyClosedException>(() => model.BasicGet("q", true));
        await Eventually.Until(() => codes.Count == 2, "the connection's shutdown was raised");
        Assert.Equal([404, 200], codes.ToArray());
    }

    [Fact]
    public async Task An_asynchronous_consumer_works_on_a_model()
    {
        ConnectionFactory factory = server.Factory();
        factory.DispatchConsumersAsync = true;
        using IConnection connection = factory.CreateConnection();
        using IModel model = connection.CreateModel();
        string queue = model.QueueDeclare();
        var received = new TaskCompletionSource<int>(TaskCreationOptions.RunContinuationsAsynchronously);
        var consumer = new AsyncEventingBasicConsumer(model);
        consumer.Received += async (_, delivery) => received.SetResult(delivery.Body.Length);
        model.BasicConsume(queue, true, consumer);

        model.BasicPublish("", queue, null, new byte[5]);

        Assert.Equal(5, await received.Task.InTime());
    }

    [Fact]
    public async Task An_asynchronous_consumer_gets_again_what_is_recovered_through_bound_exchanges()
    {
        ConnectionFactory factory = server.Factory();
        factory.DispatchConsumersAsync = true;
        factory.ClientProperties["app"] = "orders";
        using IConnection connection = factory.CreateConnection();
        using IModel model = connection.CreateModel();
        string queue = model.QueueDeclare();
        model.ExchangeDeclare($"x{queue}", "fanout", autoDelete: true);
        model.ExchangeBind($"x{queue}", "amq.direct", queue);
        model.QueueBind(queue, $"x{queue}", "");
        var consumer = new AsyncRecorder(model);
        string tag = model.BasicConsume(queue, autoAck: false, "mine", consumer);

        model.BasicPublish("amq.direct", queue, null, "x"u8.ToArray());
        await Eventually.Until(() => consumer.Seen.Count == 1, "it came");
        model.BasicRecover(requeue: true);
        await Eventually.Until(() => consumer.Seen.Count == 2, "it came again");
        model.BasicCancel(tag);
        await Eventually.Until(() => consumer.Seen.Count == 3, "it was told of the cancel");

        Assert.Equal(["x False", "x True", "mine"], consumer.Seen);
        Assert.Equal(("127.0.0.1", "orders"), (connection.Endpoint.HostName, connection.ClientProperties["app"]));
    }

    private sealed class AsyncRecorder(IModel model) : AsyncDefaultBasicConsumer(model)
    {
        public ConcurrentQueue<string> Seen { get; } = new();

        public override async Task HandleBasicDeliver(
            string consumerTag, ulong deliveryTag, bool redelivered, string exchange, string routingKey, IBasicProperties properties,
            ReadOnlyMemory<byte> body) => Seen.Enqueue($"{Encoding.UTF8.GetString(body.Span)} {redelivered}");

        public override async Task OnCancel(params string[] consumerTags)
        {
            await base.OnCancel(consumerTags);
            Seen.Enqueue(consumerTags.Single());
        }
    }
}
