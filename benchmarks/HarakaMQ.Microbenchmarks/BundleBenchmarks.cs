using BenchmarkDotNet.Attributes;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Microbenchmarks;

/// <summary>Per message, in a bundle of 31-byte bodies to one topic.</summary>
public class BundleBenchmarks
{
    private const int Messages = 1000;

    private readonly byte[] _head = new Envelope("bench.standard").Write(new PackBuffer()).ToArray();
    private readonly byte[] _body = new byte[31];
    private readonly BundleWriter _writer = new();

    [GlobalSetup]
    public void Fill() => Write();

    [Benchmark(OperationsPerInvoke = Messages)]
    public int Write()
    {
        _writer.Clear();
        for (int added = 0; added < Messages; added++)
            _writer.Add(_head, _body);
        return _writer.Count;
    }

    [Benchmark(OperationsPerInvoke = Messages)]
    public int Read()
    {
        int bytes = 0;
        for (var reader = new BundleReader(_writer.Written); reader.NextSeries();)
        {
            while (reader.Remaining > 0)
                bytes += reader.NextBody().Length;
        }

        return bytes;
    }
}
