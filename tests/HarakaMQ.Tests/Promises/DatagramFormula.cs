namespace HarakaMQ.Tests.Promises;

/// <summary>The formula of docs/performance.md. Its numbers are written out, so that a change of the protocol fails the test.</summary>
internal static class DatagramFormula
{
    // Of 1,472 bytes: the header, the ask, the chunk's tag, offset and length, and the CRC.
    private const int Payload = 1472 - 13 - 1 - 7 - 4;
    private const int BundleBytes = 32 * 1024;

    // Its length, run and numbers, and a series' head with a short topic.
    private const int BundleOverhead = 36;
    private const int PacketsPerAck = 64;
    private const int LaneWindow = 512 * 1024;
    private const int CreditStep = LaneWindow / 4;
    private const int MessagesPerAckBundle = 8192;
    private const int BytesPerAckBundle = 1024 * 1024;

    // A pong with the sync, Raft's append, its answer and the commit notice, each with its ack.
    private const int PerCutAndFollower = 8;

    public static double Count(int messages, int bodyBytes, int subscribers, int brokers, double loss)
    {
        double each = bodyBytes + (bodyBytes < 1 << 7 ? 1 : bodyBytes < 1 << 14 ? 2 : 3);
        double bundles = Math.Ceiling(messages / Math.Max(1, Math.Floor(BundleBytes / each)));
        double bytes = (messages * each) + (bundles * BundleOverhead);

        // A credit is a datagram, and the sender that waited for it has sent a short one.
        double credits = Math.Max(0, bytes - LaneWindow) / CreditStep;
        double data = (Math.Ceiling(bytes / Payload) + credits) / (1 - loss);
        double acks = Math.Ceiling(data / PacketsPerAck) + credits + (data * loss * (1 - loss));

        double ackBundles = Math.Ceiling(Math.Max(messages / (double)MessagesPerAckBundle, messages * each / BytesPerAckBundle));

        // The first bundle of a window starts a sync, and the rest gather for the next.
        double cuts = (2 * Math.Ceiling(bytes / LaneWindow)) + ackBundles;
        double small = (2 * subscribers * ackBundles) + (PerCutAndFollower * (brokers - 1) * cuts);
        return ((subscribers + brokers) * (data + acks)) + (small / (1 - loss));
    }
}
