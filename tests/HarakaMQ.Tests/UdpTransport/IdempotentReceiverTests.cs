using HarakaMQ.Protocol.Bundles;

namespace HarakaMQ.Tests.UdpTransport;

public sealed class IdempotentReceiverTests
{
    [Theory]
    [InlineData(11, 0, 0, 15, false)] // The next.
    [InlineData(9, 0, 2, 13, false)] // Partly known.
    [InlineData(1, 0, 5, 10, false)] // Wholly known.
    [InlineData(12, 0, 5, 10, false)] // Beyond a gap.
    [InlineData(21, 20, 0, 25, true)] // The sender saw more confirmed than the receiver remembers.
    public void Of_five_commands_after_ten_only_the_next_pass(long first, long confirmed, long repeats, long applied, bool wasForgotten)
    {
        var receiver = new IdempotentReceiver();
        receiver.Admit(new BundleHeader(Run: 7, First: 1, Confirmed: 0), count: 10);

        Assert.Equal(new Admission(repeats, wasForgotten), receiver.Admit(new BundleHeader(Run: 7, first, confirmed), count: 5));
        Assert.Equal(applied, receiver.Applied(7));
        Assert.Equal(0, receiver.Applied(8));
    }
}
