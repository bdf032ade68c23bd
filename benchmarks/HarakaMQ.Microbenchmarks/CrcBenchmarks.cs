using BenchmarkDotNet.Attributes;
using HarakaMQ.Storage;

namespace HarakaMQ.Microbenchmarks;

public class CrcBenchmarks
{
    private readonly byte[] _data = new byte[32 * 1024];

    /// <summary>An outbox record, a datagram and a bundle.</summary>
    [Params(48, 1468, 32 * 1024)]
    public int Bytes { get; set; }

    [Benchmark]
    public uint Checksum() => Crc32C.Of(_data.AsSpan(0, Bytes));
}
