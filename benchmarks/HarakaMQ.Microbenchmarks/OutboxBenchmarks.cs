using BenchmarkDotNet.Attributes;
using HarakaMQ.Client.Core.GuaranteedDelivery;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Commands;
using HarakaMQ.Storage.Files;

namespace HarakaMQ.Microbenchmarks;

/// <summary>Per message, into the mapped files of a real outbox, with the page faults and new segments that this takes.</summary>
public class OutboxBenchmarks : IDisposable
{
    private const int Messages = 1_000_000;

    // Beside the program, because the temporary folder may be in memory.
    private readonly string _folder = Path.Combine(AppContext.BaseDirectory, $"outbox-{Environment.ProcessId}");
    private readonly byte[] _head = new Envelope("bench.standard").Write(new PackBuffer()).ToArray();
    private readonly byte[] _body = new byte[31];
    private Outbox _outbox = null!;

    // Nothing confirms the messages, so each iteration needs an empty outbox.
    [IterationSetup]
    public void Open() => _outbox = new Outbox(PhysicalFileSystem.Instance, Directory.CreateDirectory(_folder).FullName, "bench", () => 1);

    [Benchmark(OperationsPerInvoke = Messages)]
    public long Append()
    {
        for (int saved = 0; saved < Messages; saved++)
        {
            while (!_outbox.Publishes.TrySave(_head, _body))
                _outbox.RunDiskJobs(default);
        }

        return _outbox.Publishes.Saved;
    }

    [IterationCleanup]
    public void Close() => Dispose();

    public void Dispose()
    {
        _outbox?.Dispose();
        if (Directory.Exists(_folder))
            Directory.Delete(_folder, recursive: true);
        GC.SuppressFinalize(this);
    }
}
