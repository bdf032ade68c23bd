using System.Globalization;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Protocol;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.GuaranteedDelivery;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Client.Core;

/// <summary>Saves the app's calls as commands and sends them, keeping the program's order between the two streams where it shows.</summary>
internal sealed class CommandWriter(Outbox outbox)
{
    // About a full bundle, once the log's own overhead is taken off.
    private const int BytesWorthSending = 56 * 1024;
    private const long MaxControlBytes = 64 * 1024 * 1024;
    private const int MaxFences = 64;

    private readonly PackBuffer _buffer = new();
    private readonly PackBuffer _topicBuffer = new();
    private readonly PackBuffer _ackBuffer = new();
    private readonly StreamPacer _publishes = new(outbox.Publishes, TimeSpan.FromMilliseconds(1), loneLeavesAtOnce: true);
    private readonly StreamPacer _control = new(outbox.Control, TimeSpan.FromMilliseconds(10), loneLeavesAtOnce: false);

    // Publishes beyond a count wait until control commands are confirmed through another, so that they follow declarations.
    private readonly Deque<(long Publishes, long Control)> _fences = new();
    private string? _topic;
    private (long Queue, long OffsetLessNumber) _ack;
    private long _gatheredBytes;
    private int _gatheredAcks;
    private long _gatheredAckBytes;
    private bool _isUrgent;

    /// <summary>Whether something was saved that <see cref="Send"/> should see now. Most calls in a burst need nothing.</summary>
    public bool NeedsSend => _isUrgent || _publishes.HasUnplanned || _control.HasUnplanned;

    public Instant NextDeadline => Instant.Min(_publishes.Deadline, _control.Deadline);

    /// <exception cref="ArgumentException">The message can never be sent.</exception>
    public void CheckPublish(string topic, int bodyBytes)
    {
        if (topic != _topic)
        {
            if (Names.CheckTopic(topic) is { } problem)
                throw new ArgumentException($"Not sent: {problem}");
            Command.Publish(_topicBuffer, _topic = topic);
        }

        if (bodyBytes > Limits.MaxMessageBytes)
        {
            throw new ArgumentException(string.Create(
                CultureInfo.InvariantCulture, $"Not sent: the message for '{topic}' is {bodyBytes:N0} bytes and the limit is 16 MiB. Split it."));
        }
    }

    public void Publish(string topic, ReadOnlySpan<byte> body)
    {
        CheckPublish(topic, body.Length);
        long before = outbox.Publishes.UnsentBytes;
        outbox.Publishes.Save(_topicBuffer.Written, body);
        _gatheredBytes += outbox.Publishes.UnsentBytes - before;
        if (_gatheredBytes >= BytesWorthSending)
            ReleasePublishes();
    }

    public void Acknowledge(in Delivered delivered)
    {
        (long, long) ack = (delivered.Queue, delivered.Offset - outbox.Control.NextNumber);
        if (ack != _ack)
            Command.Ack(_ackBuffer, (_ack = ack).Queue, _ack.OffsetLessNumber);
        outbox.Control.Save(_ackBuffer.Written, default);

        // Acks wait for company, but not so long that the broker runs out of credit.
        _gatheredAckBytes += delivered.Message.Body.Length;
        if (++_gatheredAcks >= Limits.PrefetchMessages / 4 || _gatheredAckBytes >= Limits.PrefetchBytes / 4)
            ReleaseControl();
    }

    public void Subscribe(Inbox inbox, bool durable)
    {
        SaveDeclaration(Command.Subscribe(_buffer, inbox.Consumer, inbox.Filter, durable));

        // With very many, the last takes in the next. That makes publishes wait longer, which is never wrong.
        if (_fences.Count == MaxFences || (_fences.Count > 0 && _fences.Last.Publishes == outbox.Publishes.Saved))
            _fences.Last.Control = outbox.Control.Saved;
        else
            _fences.Add((outbox.Publishes.Saved, outbox.Control.Saved));
    }

    public void Cancel(Inbox inbox) => SaveDeclaration(Command.Cancel(_buffer, inbox.Consumer));

    public void Unsubscribe(string filter) => SaveDeclaration(Command.Unsubscribe(_buffer, filter));

    /// <summary>Called before the app's own declarations. Acks need no such check, because the broker's credit bounds them.</summary>
    public void CheckControlRoom()
    {
        if (outbox.Control.UnconfirmedBytes >= MaxControlBytes)
            throw new OutboxFullException("Not saved: 64 MiB of subscription changes are waiting for a broker. Try again when it is online.");
    }

    /// <summary>Lets everything leave now, because someone is waiting for it.</summary>
    public void ReleaseAll()
    {
        ReleasePublishes();
        ReleaseControl();
    }

    public void Send(Instant now, Session? session)
    {
        while (_fences.Count > 0 && _fences[0].Control <= outbox.Control.Confirmed)
            _fences.RemoveFirst();

        // What earlier runs declared is not known here, so all their control commands go first.
        long publishLimit = outbox.Control.Confirmed < outbox.Control.Inherited ? 0
            : _fences.Count > 0 ? _fences[0].Publishes
            : outbox.Publishes.Saved;
        _control.Send(now, session?.Sender(Lane.Control), outbox.Control.Saved);
        _publishes.Send(now, session?.Sender(Lane.Bulk), publishLimit);
        if (outbox.Publishes.UnsentBytes == 0)
            _gatheredBytes = 0;
        if (outbox.Control.UnsentBytes == 0)
            (_gatheredAcks, _gatheredAckBytes) = (0, 0);
        _isUrgent = false;
    }

    private void SaveDeclaration(ReadOnlySpan<byte> head)
    {
        outbox.Control.Save(head, default);
        ReleaseControl();
    }

    private void ReleasePublishes()
    {
        _publishes.Release();
        (_gatheredBytes, _isUrgent) = (0, true);
    }

    private void ReleaseControl()
    {
        _control.Release();
        (_gatheredAcks, _gatheredAckBytes, _isUrgent) = (0, 0, true);
    }
}
