using System.Text;
using HarakaMQ.Fuzz.Harness;
using HarakaMQ.Tests.Formats.Staging;
using HarakaMQ.UdpTransport;
using HarakaMQ.UdpTransport.Packets;
using HarakaMQ.UdpTransport.Security;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Tests.Formats;

/// <summary>
/// A session in memory that uses every kind of datagram. Nothing in it is random, so today's two ends can be given the datagrams of an
/// earlier day in place of each other's.
/// </summary>
internal sealed class Conversation
{
    /// <summary>What both ends prefer. The first that is encrypted offers no choice of cipher, as release 1 does.</summary>
    public static readonly OrderedDictionary<string, CipherPreference?> Kinds = new()
    {
        ["plain"] = null,
        ["encrypted"] = CipherPreference.AesOnly,
        ["aes"] = CipherPreference.Aes,
        ["chacha"] = CipherPreference.ChaCha,
    };

    private const ulong Run = 5;

    private readonly Dialer _dialer;
    private readonly Listener _listener;
    private readonly Func<string, byte[], byte[]> _carry;
    private readonly byte[] _buffer = new byte[PacketHeader.MaxDatagramBytes];
    private Session _accepted;

    private Conversation(Samples samples, string kind, Func<string, byte[], byte[]> carry)
    {
        CipherPreference? cipher = Kinds[kind];
        Credential[] credentials = cipher is null ? [] : [Samples.ParseKey(samples.Key.Reveal(), cipher.Value).Credential];
        _carry = (name, datagram) => carry($"{kind}-{name}", datagram);
        _dialer = new Dialer(() => 3, new OneAddress(), credentials, Run);
        _dialer.Plan.Names = [OneAddress.Name];
        _listener = new Listener(() => 7, cipher is null ? null : samples.KeyringFor(cipher.Value), session =>
        {
            _accepted = session;
            return new Deaf();
        });
    }

    /// <summary>Asserts that each end understands what <paramref name="carry"/> returns for a datagram and its name.</summary>
    public static void Hold(Samples samples, string kind, Func<string, byte[], byte[]> carry) =>
        new Conversation(samples, kind, carry).Hold();

    private static string Take(Session session, Lane lane) =>
        session.Receiver(lane).TryPeek(out ReadOnlySpan<byte> message) ? Encoding.UTF8.GetString(message) : null;

    private void Hold()
    {
        _dialer.TryOpen(default, wanted: true);
        _dialer.Session.Sender(Lane.Urgent).Write("hello"u8);
        Up("opening");
        Assert.Equal("hello", Take(_accepted, Lane.Urgent));

        Signal("refusal", new PacketHeader(PacketKind.Refusal, _accepted.InitialId, (ulong)RejectReason.UnknownKey));
        Signal("retry", new PacketHeader(PacketKind.Retry, _accepted.InitialId, 9));
        Up("cookie");

        _accepted.SetStatus("note"u8);
        Down("answer");
        Assert.Equal("note"u8, _dialer.Session.PeerStatus);

        _dialer.Session.Sender(Lane.Bulk).Write("up"u8);
        Up("data-up");
        Assert.Equal(("up", true), (Take(_accepted, Lane.Bulk), _accepted.IsAddressValidated));

        _accepted.Clock = 1_000_000;
        _accepted.Sender(Lane.Control).Write("down"u8);
        Down("data-down");
        Assert.Equal("down", Take(_dialer.Session, Lane.Control));

        Signal("nudge", new PacketHeader(PacketKind.WakeUp, Run, 0));
        Assert.True(_dialer.IsWakeUpPending);
        Signal("reset", new PacketHeader(PacketKind.Reset, 0, _accepted.SessionId));
        Assert.Null(_dialer.Session);
        Assert.Equal((0, 0), (_dialer.Traffic.Dropped, _listener.Traffic.Dropped));
    }

    private void Up(string name)
    {
        Assert.True(_dialer.PollTransmit(default, _buffer, out _, out int written), name);
        _listener.HandleDatagram(default, OneAddress.Address, _carry(name, _buffer[..written]));
    }

    private void Down(string name)
    {
        _listener.Wake(_accepted);
        Assert.True(_listener.PollTransmit(default, _buffer, out _, out int written), name);
        _dialer.HandleDatagram(default, OneAddress.Address, _carry(name, _buffer[..written]));
    }

    private void Signal(string name, PacketHeader header)
    {
        byte[] datagram = _carry(name, _buffer[..header.WriteAlone(_buffer)]);
        Assert.True(PacketHeader.TryRead(datagram, out PacketHeader read) && read == header, name);
        _dialer.HandleDatagram(default, OneAddress.Address, datagram);
    }
}
