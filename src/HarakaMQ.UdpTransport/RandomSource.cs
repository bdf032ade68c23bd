namespace HarakaMQ.UdpTransport;

/// <summary>Gives 64 random bits, never all zero: unguessable ones in the product, seeded ones in the simulator.</summary>
internal delegate ulong RandomSource();
