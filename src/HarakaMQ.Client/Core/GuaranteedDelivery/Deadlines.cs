using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Client.Core.GuaranteedDelivery;

/// <summary>The clocks by which a device tells a message's age.</summary>
/// <param name="Boot">Names the monotonic clock.</param>
/// <param name="Date">Gives the date, in microseconds.</param>
internal sealed record DeviceTime(Func<ulong> Boot, Func<long> Date);

/// <summary>
/// Puts a message's deadline into the broker's time as it is sent. The broker's clock is seen late, so the deadline errs on the early
/// side, and it holds however long the message is on its way.
/// </summary>
internal sealed class Deadlines
{
    private byte[] _head = [];

    public DeviceTime Time { get; set; } = new(() => 0, () => 0);

    /// <summary>Whether this run has had a message that needed the broker's clock.</summary>
    public bool WantsClock { get; private set; }

    /// <summary>How many messages were stale before they left. The reader sets it back.</summary>
    public long Expired { get; set; }

    /// <summary>The time, and the broker's clock less ours in microseconds, or null until the session has shown it.</summary>
    public (Instant Now, long? BrokerOffset) Reading { get; set; }

    /// <summary>Makes a <see cref="CommandKind.Timed"/> command a publish. False if that must wait for the broker's clock.</summary>
    /// <param name="head">Is valid until the next call.</param>
    /// <param name="body">Is left out if the message is stale. It must still use up its number.</param>
    public bool TryConvert(scoped ref ReadOnlySpan<byte> head, scoped ref ReadOnlySpan<byte> body)
    {
        // The broker refuses a malformed one.
        if (Validity.Read(head) is not { } validity)
            return true;

        long now = Reading.Now.Microseconds / 1000;
        long age = validity.Boot == Time.Boot() ? Math.Max(0, now - validity.Uptime) : (Time.Date() / 1000) - validity.Date;
        long deadline = Validity.Passed;
        if (age < 0 || age >= validity.Life)
        {
            Expired++;
            body = default;
        }
        else if (Reading.BrokerOffset is { } offset)
        {
            deadline = Math.Max(Validity.Passed, ((Reading.Now.Microseconds + offset) / 1000) + validity.Life - age - 1);
        }
        else
        {
            WantsClock = true;
            return false;
        }

        _head = _head.Length < head.Length ? new byte[head.Length] : _head;
        head.CopyTo(_head);
        head = Validity.SetDeadline(_head.AsSpan(0, head.Length), deadline);
        return true;
    }
}
