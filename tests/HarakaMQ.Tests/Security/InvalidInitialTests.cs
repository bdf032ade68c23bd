using System.Runtime.ExceptionServices;
using HarakaMQ.Fuzz.Harness;
using HarakaMQ.Primitives;
using HarakaMQ.Simulator.Machines;
using HarakaMQ.Storage;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Packets;
using HarakaMQ.UdpTransport.Security;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Tests.Security;

/// <summary>A listener in memory, on virtual time, and initials that it cannot decrypt. Each that it tries draws one refusal.</summary>
public sealed class InvalidInitialTests
{
    private const int PerSecond = 10_000;

    private readonly SeededRandom _random = new(1);
    private readonly Credential _credential;
    private readonly Listener _listener;
    private readonly byte[] _buffer = new byte[PacketHeader.MaxDatagramBytes];
    private readonly Dictionary<PeerAddress, ulong> _cookies = [];
    private Instant _now;
    private int _refusals;

    public InvalidInitialTests()
    {
        Secret secret = Secret.Create(_random.NextId);
        _credential = secret.Issue("device", [], _random.NextId).Credential;
        _listener = new Listener(_random.NextId, new Keyring([secret]), _ => new Deaf());
    }

    [Theory]
    [InlineData(true)]
    [InlineData(false)]
    public void They_cost_no_exception(bool hasBadTicket)
    {
        byte[] invalid = Invalid(hasBadTicket);
        int thread = Environment.CurrentManagedThreadId;
        int thrown = 0;
        AppDomain.CurrentDomain.FirstChanceException += Count;
        try
        {
            Send(Address(1, 1), invalid);
        }
        finally
        {
            AppDomain.CurrentDomain.FirstChanceException -= Count;
        }

        Assert.Equal((1, 0), (_refusals, thrown));

        void Count(object sender, FirstChanceExceptionEventArgs e) => thrown += Environment.CurrentManagedThreadId == thread ? 1 : 0;
    }

    [Theory]
    [InlineData(true)]
    [InlineData(false)]
    public void Without_cookies_they_are_tried_at_a_limited_rate_and_count_against_no_address(bool hasBadTicket)
    {
        PeerAddress victim = Address(1, 1);
        byte[] invalid = Invalid(hasBadTicket);
        for (int count = 0; count < PerSecond; count++)
        {
            _cookies.Clear();
            Send(victim, invalid);
        }

        // One second's rate, and a burst of as many.
        Assert.InRange(_refusals, 1, 2 * HandshakeRateLimiter.UnvalidatedPerSecond);
        Assert.True(Connects(victim, interference: () => Send(Address(2, 1), invalid, takesCookie: false)));
    }

    [Theory]
    [InlineData(1, 1, 1)]
    [InlineData(1, 1000, 2)]
    [InlineData(20, 10, 100)]
    public void With_cookies_they_are_tried_at_a_limited_rate_and_other_clients_get_in_at_once(int hosts, int ports, uint honestHost)
    {
        byte[] invalid = Invalid(hasBadTicket: true);
        int sent = 0;
        void Flood() => Send(Address(1 + (uint)(sent % hosts), 1 + (sent++ / hosts % ports)), invalid);

        while (sent < PerSecond)
            Flood();

        Assert.InRange(
            _refusals, 1, 2 * (HandshakeRateLimiter.UnvalidatedPerSecond + (hosts * HandshakeRateLimiter.FailuresPerSourcePerSecond)));
        for (int port = 50_000; port < 50_020; port++)
            Assert.True(Connects(Address(honestHost, port), interference: Flood), $"The client on port {port} was kept out.");
    }

    [Fact]
    public void An_address_that_sent_them_gets_in_with_a_good_key_a_second_later()
    {
        byte[] invalid = Invalid(hasBadTicket: true);
        for (int count = 0; count < PerSecond; count++)
            Send(Address(1, 1), invalid);

        // Others keep the listener busy meanwhile, so that it still asks for cookies.
        void Flood() => Send(Address(2, 1), invalid, takesCookie: false);
        for (int count = 0; count < PerSecond; count++)
            Flood();

        Assert.True(Connects(Address(1, 1), interference: Flood));
    }

    private static PeerAddress Address(uint host, int port) => new(host, (ushort)port, IsV6: false);

    /// <summary>Whether a good initial is accepted, at the latest when it is repeated with its cookie.</summary>
    private bool Connects(PeerAddress from, Action interference)
    {
        byte[] initial = Initial();
        int before = _listener.SessionCount;
        for (int attempt = 0; attempt < 2; attempt++)
        {
            interference();
            Deliver(from, initial, takesCookie: true);
        }

        return _listener.SessionCount > before;
    }

    private byte[] Initial()
    {
        var header = new PacketHeader(PacketKind.Initial, _random.NextId(), 0, IsEncrypted: true);
        var session = new Session(_now, header, default, NoiseChannel.Dial(header, _credential, _random.NextId));
        session.Sender(Lane.Urgent).Write("hello"u8);
        Assert.True(session.PollTransmit(_now, _buffer, out int written));
        return _buffer[..written];
    }

    /// <summary>An initial with a bit flipped in the ticket's tag or in the handshake's, and a good checksum.</summary>
    private byte[] Invalid(bool hasBadTicket)
    {
        byte[] initial = Initial();
        int ticketEnd = new PacketHeader(PacketKind.Initial, 0, 0).Length + sizeof(ushort) + _credential.Ticket.Length;
        initial[(hasBadTicket ? ticketEnd : initial.Length - Crc32C.Bytes) - 1] ^= 1;
        Crc32C.Seal(initial);
        return initial;
    }

    private void Send(PeerAddress from, byte[] initial, bool takesCookie = true)
    {
        _now += TimeSpan.FromSeconds(1) / PerSecond;
        Deliver(from, initial, takesCookie);
    }

    private void Deliver(PeerAddress from, byte[] initial, bool takesCookie)
    {
        var prefix = new WireWriter(stackalloc byte[16]);
        if (_cookies.TryGetValue(from, out ulong cookie))
            new PacketHeader(PacketKind.Cookie, 0, cookie).Write(ref prefix);
        _listener.HandleDatagram(_now, from, [.. prefix.Written, .. initial]);
        while (_listener.PollTransmit(_now, _buffer, out PeerAddress to, out int written))
        {
            Assert.True(PacketHeader.TryRead(_buffer.AsSpan(0, written), out PacketHeader reply));
            _refusals += reply.Kind == PacketKind.Refusal ? 1 : 0;
            if (reply.Kind == PacketKind.Retry && takesCookie)
                _cookies[to] = reply.SessionId;
        }
    }
}
