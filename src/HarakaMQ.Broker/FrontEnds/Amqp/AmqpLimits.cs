namespace HarakaMQ.Broker.FrontEnds.Amqp;

internal static class AmqpLimits
{
    public const int FrameBytes = 128 * 1024;

    /// <summary>The least that a client may ask for (section 4.2.3).</summary>
    public const int LeastFrameBytes = 4096;

    /// <summary>Until the connection is open. Small, because anyone can send one.</summary>
    public const int HandshakeFrameBytes = 8 * 1024;

    public const int Channels = 2047;
    public const int HeartbeatSeconds = 60;

    /// <summary>From the first byte until the connection is open.</summary>
    public static readonly TimeSpan HandshakeTime = TimeSpan.FromSeconds(10);
}
