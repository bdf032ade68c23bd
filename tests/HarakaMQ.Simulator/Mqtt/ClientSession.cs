namespace HarakaMQ.Simulator.Mqtt;

/// <summary>
/// A client's half of a lasting session, as sections 4.3 and 4.4 of MQTT 5.0 have it, without a connection. It throws where the broker
/// breaks them.
/// </summary>
internal sealed class ClientSession(string id, int version)
{
    private readonly Queue<(string Topic, byte[] Payload, int Qos)> _unsent = new();
    private readonly List<Packet> _unanswered = [];
    private readonly Dictionary<int, Packet> _unreleased = [];
    private bool _wasAccepted;
    private int _published;

    public string Id => id;

    public (string Name, string Password)? User { get; init; }

    public (string Filter, int Qos)? Subscription { get; init; }

    public int Window { get; init; } = 20;

    /// <summary>Few, so that each is soon used again.</summary>
    public int PacketIds { get; init; } = 23;

    /// <summary>Whether a QoS 2 message is handed over at its PUBREL, as MQTT 3.1.1 also allows.</summary>
    public bool WaitsForRelease { get; init; }

    public List<(string Topic, byte[] Payload, bool IsDuplicate)> Received { get; } = [];

    public bool IsConnected { get; private set; }

    public bool IsSubscribed { get; private set; }

    public bool IsSettled => _unsent.Count + _unanswered.Count + _unreleased.Count == 0 && (IsSubscribed || Subscription is null);

    /// <summary>What is to be sent on the current connection.</summary>
    public Queue<Packet> Output { get; } = new();

    public void Connect(int keepAlive)
    {
        IsConnected = false;
        Output.Clear();
        Output.Enqueue(Packet.ConnectOf(id, version, keepAlive: keepAlive, user: User));
    }

    public void Publish(string topic, byte[] payload, int qos)
    {
        _unsent.Enqueue((topic, payload, qos));
        Fill();
    }

    public void Handle(Packet packet)
    {
        switch (packet.Type)
        {
            case Packet.ConnAck when packet.Body[1] == 0:
                Resume(isPresent: packet.Body[0] == 1);
                break;
            case Packet.ConnAck:
                Require(packet.Body[1] is 3 or 0x88 or 0x89, $"was refused with {packet.Body[1]}");
                break;
            case Packet.SubAck:
                Require(IsSubscribed = packet.Body[^1] == Subscription?.Qos, $"was granted {packet.Body[^1]}");
                break;
            case Packet.Publish:
                Receive(packet);
                break;
            case Packet.PubRel:
                if (_unreleased.Remove(packet.Id, out Packet? released) && WaitsForRelease)
                    HandOver(released);
                Output.Enqueue(Packet.AckOf(Packet.PubComp, packet.Id));
                break;
            case Packet.PubAck or Packet.PubRec or Packet.PubComp:
                HandleAnswer(packet);
                break;
        }
    }

    private void Resume(bool isPresent)
    {
        Require(isPresent || !_wasAccepted || version == 3, "has lost its session");
        IsConnected = _wasAccepted = true;
        if (Subscription is var (filter, qos) && !IsSubscribed)
            Output.Enqueue(Packet.SubscribeOf(filter, qos, version));
        _unanswered.ForEach(sent => Output.Enqueue(sent.Type == Packet.Publish ? sent with { First = (byte)(sent.First | 8) } : sent));
        Fill();
    }

    private void Receive(Packet message)
    {
        bool isNew = message.Qos < 2 || _unreleased.TryAdd(message.Id, message);
        Require(isNew || _unreleased[message.Id].PayloadIn(version).SequenceEqual(message.PayloadIn(version)), "got two under one id");
        Require(isNew || message.IsDuplicate, "got a repeat that was not marked");
        if (isNew && !(message.Qos == 2 && WaitsForRelease))
            HandOver(message);
        if (message.Qos > 0)
            Output.Enqueue(Packet.AckOf(message.Qos == 1 ? Packet.PubAck : Packet.PubRec, message.Id));
    }

    private void HandOver(Packet message) => Received.Add((message.Topic, message.PayloadIn(version), message.IsDuplicate));

    private void HandleAnswer(Packet answer)
    {
        int index = _unanswered.FindIndex(sent => sent.Id == answer.Id);
        Require(answer.Body.Length == 2, $"had a message refused with {answer.Body[^1]}");
        Require(index >= 0 && (_unanswered[index].Type == Packet.PubRel) == (answer.Type == Packet.PubComp), "got a stray answer");
        if (answer.Type == Packet.PubRec)
            Output.Enqueue(_unanswered[index] = Packet.AckOf(Packet.PubRel, answer.Id));
        else
            _unanswered.RemoveAt(index);
        Fill();
    }

    private void Fill()
    {
        while (IsConnected && _unanswered.Count < Window && !_unanswered.Exists(sent => sent.Id == 1 + (_published % PacketIds))
            && _unsent.TryDequeue(out (string Topic, byte[] Payload, int Qos) next))
        {
            Packet message = Packet.PublishOf(next.Topic, next.Payload, next.Qos, 1 + (_published++ % PacketIds), version);
            Output.Enqueue(message);
            if (next.Qos > 0)
                _unanswered.Add(message);
        }
    }

    private void Require(bool holds, string otherwise)
    {
        if (!holds)
            throw new InvalidOperationException($"{id} {otherwise}.");
    }
}
