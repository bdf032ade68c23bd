using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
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
    /// <summary>No other broker knows of them, so none would nudge a client whose own has died.</summary>
    public static readonly TimeSpan KeepAlive = TimeSpan.FromSeconds(5);

    private const int MaxRemembered = 16 * 1024;

    private readonly Dictionary<long, PrefetchBuffer> _inboxes = [];
    private readonly Queue<Watch> _unsent = new();
    private readonly PackBuffer _buffer = new();

    // A message may reach a broker twice, in two members' logs, and again after a move.
    private readonly Dictionary<(long Watch, ulong Run), long> _lastShown = [];
    private readonly Queue<(long Watch, ulong Run)> _oldestFirst = new();
    private bool _isPaused;

    public int Count => _inboxes.Count;

    /// <summary>How many were ever opened.</summary>
    public long Opened { get; private set; }

    /// <summary>How many of those a broker has had.</summary>
    public long Confirmed { get; private set; }

    public bool NeedsAdvance => _unsent.Count > 0 || (_isPaused && HasRoom);

    private bool HasRoom => _inboxes.Values.All(inbox => inbox.WaitingBytes < Limits.PrefetchBytes);

    /// <exception cref="ArgumentException">The filter is bad.</exception>
    /// <exception cref="InvalidOperationException">There are too many.</exception>
    public PrefetchBuffer Open(string filter)
    {
        if (Names.CheckFilter(filter) is { } problem)
            throw new ArgumentException($"Not subscribed: {problem}");
        if (Count == Limits.MaxWatchesPerClient)
            throw new InvalidOperationException($"Not subscribed: a client may have {Limits.MaxWatchesPerClient} tentative subscriptions.");

        _unsent.Enqueue(new Watch(++Opened, filter));
        return _inboxes[Opened] = new PrefetchBuffer(new Subscribe(Opened, filter, Durable: false)) { IsTentative = true };
    }

    public void Close(PrefetchBuffer inbox)
    {
        inbox.Close();
        if (_inboxes.Remove(inbox.Request.Consumer))
            _unsent.Enqueue(new Watch(inbox.Request.Consumer, null));
    }

    /// <summary>Ends a watch that the broker did not take. False if it has ended already.</summary>
    public bool HandleRefusal(long id)
    {
        if (!_inboxes.Remove(id, out PrefetchBuffer? inbox))
            return false;

        inbox.Close();
        changed.Add(inbox);
        return true;
    }

    public void HandleNewSession()
    {
        _unsent.Clear();
        foreach ((long id, PrefetchBuffer inbox) in _inboxes)
            _unsent.Enqueue(new Watch(id, ((Subscribe)inbox.Request).Filter));
    }

    public void Send(Session? session)
    {
        LaneSender? lane = session?.Sender(Lane.Urgent);
        while (_unsent.TryDequeue(out Watch? watch))
            lane?.Write(watch.Write(_buffer));
        if (Count == 0 || (lane?.IsDrained == true && !session!.PeerStatus.IsEmpty))
            Confirmed = Opened;
    }

    /// <summary>Takes what the inboxes have room for, and returns how many messages the broker says were missed.</summary>
    public long Read(LaneReceiver lane)
    {
        long missed = 0;
        for (_isPaused = false; lane.TryPeek(out ReadOnlySpan<byte> bytes) && !(_isPaused = !HasRoom); lane.Consume())
        {
            if (!TentativeHeader.TryRead(_buffer, bytes, out TentativeHeader header, out ReadOnlySpan<byte> bundle))
                continue;

            missed += header.Missed;
            if (_inboxes.TryGetValue(header.Watch, out PrefetchBuffer? inbox) && BundleReader.CountCommands(bundle) is > 0 and var count)
                Show(inbox, header, bundle, count);
        }

        return missed;
    }

    private void Show(PrefetchBuffer inbox, TentativeHeader header, ReadOnlySpan<byte> bundle, long count)
    {
        (long, ulong) key = (header.Watch, header.Run);
        if (!_lastShown.TryGetValue(key, out long last))
        {
            if (_oldestFirst.Count == MaxRemembered)
                _lastShown.Remove(_oldestFirst.Dequeue());
            _oldestFirst.Enqueue(key);
        }

        _lastShown[key] = Math.Max(last, header.First + count - 1);
        long sequence = inbox.Received - Math.Max(0, last + 1 - header.First);
        if (inbox.Add(new DeliveryHeader(header.Watch, Offset: sequence, Sequence: sequence), bundle, count, Instant.Never))
            changed.Add(inbox);
    }
}
