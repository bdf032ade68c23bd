using System.Globalization;
using HarakaMQ.Client.Core.GuaranteedDelivery;
using HarakaMQ.Client.Exceptions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Client.Core;

/// <summary>Saves the app's calls as commands and sends them, keeping the program's order between the two streams where it shows.</summary>
internal sealed class CommandWriter(Outbox outbox, int maxMessageBytes)
{
    // About a full bundle, once the log's own overhead is taken off.
    private const int BatchBytes = 56 * 1024;
    private const long MaxControlBytes = 64 * 1024 * 1024;
    private const int MaxFences = 64;

    // More than a declaration takes, with its few names of at most 255 bytes.
    private const int DeclarationBytes = 2048;

    private readonly PackBuffer _buffer = new();
    private readonly PackBuffer _envelopeBuffer = new();
    private readonly PackBuffer _settlementBuffer = new();
    private readonly LingerTimer _publishes = new(outbox.Publishes, TimeSpan.FromMilliseconds(1), sendsAtOnceWhenIdle: true);
    private readonly LingerTimer _control = new(outbox.Control, TimeSpan.FromMilliseconds(10), sendsAtOnceWhenIdle: false);

    // A fence makes publishes follow earlier declarations: those beyond its first count wait until its second count is confirmed.
    private readonly Deque<(long Publishes, long Control)> _fences = new();

    // What the envelope and settlement buffers hold. In a burst each command is like the last, and is neither checked nor encoded again.
    private Envelope _envelope;
    private Settlement _settlement;
    private long _batchedBytes;
    private int _batchedAcks;
    private long _batchedAckBytes;
    private bool _isUrgent;

    /// <summary>Whether something was saved that <see cref="Send"/> should see now. Most calls in a burst need nothing.</summary>
    public bool NeedsSend => _isUrgent || _publishes.HasUnscheduled || _control.HasUnscheduled;

    /// <inheritdoc cref="LingerTimer.Slots"/>
    public SendSlots? Slots { set => _publishes.Slots = value; }

    /// <summary>The head that the last <see cref="CheckPublish"/> passed.</summary>
    public ReadOnlySpan<byte> CheckedHead => _envelopeBuffer.Written;

    public Instant NextDeadline => Instant.Min(_publishes.Deadline, _control.Deadline);

    /// <summary>The count of saved publishes through which there are declarations among them.</summary>
    public long LastDeclarationAmongPublishes { get; private set; }

    /// <exception cref="ArgumentException">The message can never be sent.</exception>
    public void CheckPublish(in Envelope envelope, int bodyBytes)
    {
        if (envelope != _envelope)
        {
            string? problem = envelope.Exchange is null or Names.RequestExchange
                ? Names.CheckTopic(envelope.RoutingKey)
                : Names.CheckLength("exchange name", envelope.Exchange) ?? Names.CheckLength("routing key", envelope.RoutingKey);
            if (problem is not null)
                throw new ArgumentException($"Not sent: {problem}");
            (_envelope = envelope).Write(_envelopeBuffer);
        }

        if (bodyBytes > maxMessageBytes)
        {
            string limitAndRemedy = maxMessageBytes == Limits.MaxMessageBytes
                ? "16 MiB. Split it."
                : string.Create(CultureInfo.InvariantCulture, $"{maxMessageBytes:N0}. Split it, or raise MaxMessageBytes.");
            throw new ArgumentException(string.Create(
                CultureInfo.InvariantCulture,
                $"Not sent: the message for '{Names.Show(envelope.RoutingKey)}' is {bodyBytes:N0} bytes; the limit is {limitAndRemedy}"));
        }
    }

    /// <summary>Saves a message if the outbox can write it at once. If not, call again after a disk job.</summary>
    /// <exception cref="IOException">The segment that the previous call needed could not be created.</exception>
    public bool TryPublish(in Envelope envelope, ReadOnlySpan<byte> body)
    {
        CheckPublish(envelope, body.Length);
        long unsentBefore = outbox.Publishes.UnsentBytes;
        if (!outbox.Publishes.TrySave(_envelopeBuffer.Written, body))
            return false;

        AddToBatch(unsentBefore);
        return true;
    }

    /// <summary>Saves a message, in memory at first if its segment is not ready.</summary>
    public void Publish(in Envelope envelope, ReadOnlySpan<byte> body)
    {
        CheckPublish(envelope, body.Length);
        long unsentBefore = outbox.Publishes.UnsentBytes;
        outbox.Publishes.Save(_envelopeBuffer.Written, body);
        AddToBatch(unsentBefore);
    }

    /// <summary>As <see cref="DeclareAmongPublishes"/>, if the outbox can write it at once.</summary>
    public bool TryDeclareAmongPublishes(Declaration declaration)
    {
        if (!outbox.Publishes.TrySave(declaration.Write(_buffer), default))
            return false;

        LastDeclarationAmongPublishes = outbox.Publishes.Saved;
        return true;
    }

    /// <summary>Saves a declaration that waits for no reply. It goes among the publishes, and so keeps its place in their order.</summary>
    public void DeclareAmongPublishes(Declaration declaration)
    {
        outbox.Publishes.Save(declaration.Write(_buffer), default);
        LastDeclarationAmongPublishes = outbox.Publishes.Saved;
    }

    /// <summary>Saves a declaration in the control stream, and returns its number. Later publishes wait until it is confirmed.</summary>
    public long Declare(Declaration declaration) => SaveControl(declaration.Write(_buffer), default);

    public void SetWill(in Envelope envelope, ReadOnlySpan<byte> body) => SaveControl(envelope.Write(_buffer, CommandKind.Will), body);

    /// <param name="receipt">The delivery.</param>
    /// <param name="disposition">What to do with it.</param>
    /// <param name="batchSize">How many acks are sent at once, without waiting for more.</param>
    /// <param name="reason">Why it is parked.</param>
    public void Settle(in Receipt receipt, Disposition disposition, int batchSize, string? reason = null)
    {
        int deliveryCount = disposition == Disposition.Acknowledge ? 0 : receipt.DeliveryCount;
        var settlement = new Settlement(receipt.Queue, receipt.Offset - outbox.Control.NextNumber, disposition, deliveryCount, reason);
        if (settlement != _settlement)
            (_settlement = settlement).Write(_settlementBuffer);
        outbox.Control.Save(_settlementBuffer.Written, default);

        _batchedAckBytes += receipt.Bytes;
        if (++_batchedAcks >= batchSize || _batchedAckBytes >= Limits.PrefetchBytes / 4)
            ReleaseControl();
    }

    /// <summary>Has a disk job make room for any declaration, so that <see cref="CheckControlRoom"/> knows of a full disk.</summary>
    public void RequestControlRoom() => outbox.Control.RequestRoom(DeclarationBytes);

    /// <summary>Called before the app's own declarations. Acks need no such check, because the broker's credit bounds them.</summary>
    public void CheckControlRoom(Declaration declaration)
    {
        if (outbox.Control.UnconfirmedBytes >= MaxControlBytes)
            throw new OutboxFullException("Not saved: 64 MiB of declarations are waiting for a broker. Try again when it is online.");
        outbox.Control.ThrowIfOutOfSpace(declaration.Write(_buffer));
    }

    public void ReleaseAcks()
    {
        if (_batchedAcks > 0)
            ReleaseControl();
    }

    /// <summary>Lets everything be sent now, because someone is waiting for it.</summary>
    public void ReleaseAll()
    {
        ReleasePublishes();
        ReleaseControl();
    }

    /// <param name="now">The time.</param>
    /// <param name="session">Null while there is none.</param>
    /// <param name="isTentative">Whether the broker is isolated. It cannot confirm, so fences wait only for its acks.</param>
    public void Send(Instant now, Session? session, bool isTentative)
    {
        while (_fences.Count > 0 && _fences[0].Control <= outbox.Control.Confirmed)
            _fences.RemoveFirst();

        // What earlier runs declared is not known here, so all their control commands go first.
        bool hasAllControl = isTentative && outbox.Control.UnsentBytes == 0 && session?.Sender(Lane.Control).IsDrained == true;
        long publishLimit = hasAllControl ? outbox.Publishes.Saved
            : outbox.Control.DrainsEarlierRuns ? 0
            : _fences.Count > 0 ? _fences[0].Publishes
            : outbox.Publishes.Saved;
        _control.Send(now, session?.Sender(Lane.Control), outbox.Control.Saved);

        // Confirms wait while refused publishes are copied, and a steady stream of those must not put them off for ever.
        _publishes.Send(now, session?.Sender(Lane.Bulk), outbox.HasKeptRefused ? publishLimit : 0);
        if (outbox.Publishes.UnsentBytes == 0)
            _batchedBytes = 0;
        if (outbox.Control.UnsentBytes == 0)
        {
            _batchedAcks = 0;
            _batchedAckBytes = 0;
        }

        _isUrgent = false;
    }

    private void AddToBatch(long unsentBefore)
    {
        _batchedBytes += outbox.Publishes.UnsentBytes - unsentBefore;
        if (_batchedBytes >= BatchBytes)
            ReleasePublishes();
    }

    private long SaveControl(ReadOnlySpan<byte> head, ReadOnlySpan<byte> body)
    {
        outbox.Control.Save(head, body);
        ReleaseControl();

        // At MaxFences, merge the new fence into the last one. That only makes publishes wait longer.
        bool hasNoPublishSinceFence = _fences.Count > 0 && _fences.Last.Publishes == outbox.Publishes.Saved;
        if (hasNoPublishSinceFence || _fences.Count == MaxFences)
            _fences.Last.Control = outbox.Control.Saved;
        else
            _fences.Add((outbox.Publishes.Saved, outbox.Control.Saved));
        return outbox.Control.NextNumber - 1;
    }

    private void ReleasePublishes()
    {
        _publishes.Release();
        _batchedBytes = 0;
        _isUrgent = true;
    }

    private void ReleaseControl()
    {
        _control.Release();
        _batchedAcks = 0;
        _batchedAckBytes = 0;
        _isUrgent = true;
    }
}
