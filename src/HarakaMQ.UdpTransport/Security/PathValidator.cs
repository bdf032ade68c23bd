using HarakaMQ.Primitives;

namespace HarakaMQ.UdpTransport.Security;

/// <summary>
/// Address validation and the anti-amplification limit (RFC 9000 section 8), so that a forged source address cannot turn a listener on a
/// third party. Until an address has echoed a path challenge that was sent only there, it is sent at most three times what it sent.
/// </summary>
internal sealed class PathValidator(RandomSource random)
{
    public const int AmplificationFactor = 3;

    private long _receivedBytes;
    private long _sentBytes;

    /// <summary>Zero once the address is validated.</summary>
    public ulong Challenge { get; private set; } = random();

    public bool IsValidated => Challenge == 0;

    /// <summary>How many more bytes may be sent.</summary>
    public long Allowance => IsValidated ? long.MaxValue : (AmplificationFactor * _receivedBytes) - _sentBytes;

    public void HandleMigration()
    {
        Challenge = random();
        _receivedBytes = 0;
        _sentBytes = 0;
    }

    /// <summary>The challenge was sent to another address too, so its echo would no longer validate this one.</summary>
    public void HandleChallengeExposed()
    {
        if (!IsValidated)
            Challenge = random();
    }

    public void HandleResponse(ulong response)
    {
        if (response == Challenge)
            Challenge = 0;
    }

    public void HandleReceived(int bytes) => _receivedBytes += bytes;

    public bool TrySpend(int bytes)
    {
        if (bytes > Allowance)
            return false;

        _sentBytes += bytes;
        Invariant.Assert(
            IsValidated || _sentBytes <= AmplificationFactor * _receivedBytes,
            "An address that is not validated is sent at most three times what it sent.");
        return true;
    }
}
