using HarakaMQ.Primitives;

namespace HarakaMQ.UdpTransport.Security;

/// <summary>
/// Keeps a listener from being turned on a third party by a forged source address. Until an address has echoed a challenge that was
/// sent only there, it is sent at most three times what it sent.
/// </summary>
internal sealed class PathValidator(RandomSource random)
{
    public const int AmplificationFactor = 3;

    private long _allowance;

    /// <summary>Zero once the address is proven.</summary>
    public ulong Challenge { get; private set; } = random();

    public bool IsConfirmed => Challenge == 0;

    /// <summary>How many more bytes may be sent.</summary>
    public long Allowance => IsConfirmed ? long.MaxValue : _allowance;

    public void HandleMove() => (Challenge, _allowance) = (random(), 0);

    /// <summary>The challenge has been shown to another address too, so its echo would prove nothing.</summary>
    public void HandleLeak() => Challenge = IsConfirmed ? 0 : random();

    public void HandleEcho(ulong echo) => Challenge = echo == Challenge ? 0 : Challenge;

    public void HandleReceived(int bytes) => _allowance += AmplificationFactor * bytes;

    public bool TrySpend(int bytes)
    {
        if (bytes > Allowance)
            return false;

        _allowance -= bytes;
        return true;
    }
}
