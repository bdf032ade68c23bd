using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Arq;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Client.Core;

/// <summary>
/// This run's tentative subscriptions. They live in a session and not in the outbox, so each new session asks for them again.
/// </summary>
internal sealed class TentativeSubscriptions(HashSet<PrefetchBuffer> changed)
{
    /// <summary>Only the client's own broker knows of them, so no other would send a wake-up if that one died.</summary>
    public static readonly TimeSpan KeepAlive = TimeSpan.FromSeconds(5);

    private const int MaxTrackedRuns = 16 * 1024;

    private readonly Dictionary<long, PrefetchBuffer> _buffers = [];
    private readonly Queue<Watch> _unsent = new();
    private readonly PackBuffer _pack = new();

    // The last message number delivered of each publisher's run. A message can come twice: from two members' logs, or after a move.
    private readonly Dictionary<(long Watch, ulong Run), long> _lastDelivered = [];
    private readonly Queue<(long Watch, ulong Run)> _oldestFirst = new();
    private bool _isPaused;

    public int Count => _buffers.Count;

    /// <summary>How many were ever opened.</summary>
    public long Opened { get; private set; }

    /// <summary>How many of those a broker has received.</summary>
    public long Confirmed { get; private set; }

    public bool NeedsAdvance => _unsent.Count > 0 || (_isPaused && HasRoom);

    private bool HasRoom => _buffers.Values.All(buffer => buffer.WaitingBytes < Limits.PrefetchBytes);

    /// <exception cref="ArgumentException">The filter is bad.</exception>
    /// <exception cref="InvalidOperationException">There are too many.</exception>
    public PrefetchBuffer Open(string filter)
    {
        if (Names.CheckFilter(filter) is { } problem)
            throw new ArgumentException($"Not subscribed: {problem}");
        if (Count == Limits.MaxWatchesPerClient)
            throw new InvalidOperationException($"Not subscribed: a client may have {Limits.MaxWatchesPerClient} tentative subscriptions.");

        _unsent.Enqueue(new Watch(++Opened, filter));
        return _buffers[Opened] = new PrefetchBuffer(new Subscribe(Opened, filter, Durable: false)) { IsTentative = true };
    }

    public void Close(PrefetchBuffer buffer)
    {
        buffer.Close();
        if (_buffers.Remove(buffer.Request.Consumer))
            _unsent.Enqueue(new Watch(buffer.Request.Consumer, null));
    }

    /// <summary>Ends a subscription that the broker did not take. Returns its filter, or null if it has ended already.</summary>
    public string? HandleRefusal(long id)
    {
        if (!_buffers.Remove(id, out PrefetchBuffer? buffer))
            return null;

        buffer.Close();
        changed.Add(buffer);
        return ((Subscribe)buffer.Request).Filter;
    }

    public void Wake() => changed.UnionWith(_buffers.Values);

    public void HandleNewSession()
    {
        _isPaused = false;
        _unsent.Clear();
        foreach ((long id, PrefetchBuffer buffer) in _buffers)
            _unsent.Enqueue(new Watch(id, ((Subscribe)buffer.Request).Filter));
    }

    public void Send(Session? session)
    {
        LaneSender? lane = session?.Sender(Lane.Urgent);
        while (_unsent.TryDequeue(out Watch? watch))
            lane?.Write(watch.Write(_pack));
        bool brokerHasAll = lane?.IsDrained == true && !session!.PeerStatus.IsEmpty;
        if (Count == 0 || brokerHasAll)
            Confirmed = Opened;
    }

    /// <summary>Whether more may be read. If not, <see cref="NeedsAdvance"/> says when it may.</summary>
    public bool TryGoOn() => !(_isPaused = Count > 0 && !HasRoom);

    public void Deliver(TentativeHeader header, Stretch[] origins, ReadOnlySpan<byte> bundle, long count, Instant expiresAt)
    {
        if (!_buffers.TryGetValue(header.Watch, out PrefetchBuffer? buffer))
            return;

        (long, ulong) key = (header.Watch, header.Run);
        if (!_lastDelivered.TryGetValue(key, out long last))
        {
            if (_oldestFirst.Count == MaxTrackedRuns)
                _lastDelivered.Remove(_oldestFirst.Dequeue());
            _oldestFirst.Enqueue(key);
        }

        _lastDelivered[key] = Math.Max(last, header.First + count - 1);
        long sequence = buffer.Received - Math.Max(0, last + 1 - header.First);
        if (buffer.Add(new DeliveryHeader(header.Watch, Offset: sequence, Sequence: sequence), origins, bundle, count, expiresAt))
            changed.Add(buffer);
    }
}
