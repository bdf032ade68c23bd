using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Log;

/// <summary>
/// What this broker's own log holds of each client that is not committed yet, so that none of it is appended twice. A client's
/// pending records form a chain: if one is fenced when it is applied, so are all that follow it.
/// </summary>
internal sealed class PendingRecords(Journal journal)
{
    private readonly Dictionary<string, Chain> _chains = new(StringComparer.Ordinal);

    /// <summary>How many clients have pending records, or had them at the last sweep.</summary>
    public int Count => _chains.Count;

    public bool Has(ReadOnlySpan<char> client) => Find(client) is not null;

    /// <summary>The run and the position of a client's last hello, if its chain has one.</summary>
    public (ulong Run, long Position)? LastHello(ReadOnlySpan<char> client) => Find(client)?.Hello;

    public bool Holds(ReadOnlySpan<char> client, StreamKind stream, ulong run, long last) =>
        Find(client) is { } chain && chain.Held.TryGetValue((stream, run), out long held) && last <= held;

    public void Note(long position, in LogRecord record)
    {
        if (record.Kind is not (RecordKind.Hello or RecordKind.Bundle))
            return;

        Dictionary<string, Chain>.AlternateLookup<ReadOnlySpan<char>> chains = _chains.GetAlternateLookup<ReadOnlySpan<char>>();
        if (!chains.TryGetValue(record.Client, out Chain? chain))
            chains[record.Client] = chain = new Chain();
        if (!IsPending(chain) || record is { Kind: RecordKind.Hello, ConnectRecord.Continues: false })
        {
            chain.First = position;
            chain.Hello = null;
            chain.Held.Clear();
        }

        chain.Last = position;
        if (record.Kind == RecordKind.Hello)
        {
            chain.Hello = (record.ConnectRecord.Run, position);
            return;
        }

        // Bounds the table. A bundle that is forgotten here may be logged twice, and is still applied once.
        if (chain.Held.Count > 4 * BundleHeader.MaxRunsAhead)
            chain.Held.Clear();
        chain.Held[(record.Stream, record.Header.Run)] = record.Header.First + record.Count - 1;
    }

    /// <summary>Drops a client's chain because a record was fenced. False if that record was of an earlier chain.</summary>
    public bool Break(string client, long position) =>
        !_chains.TryGetValue(client, out Chain? chain) || (position >= chain.First && _chains.Remove(client));

    public void Sweep()
    {
        foreach ((string client, Chain chain) in _chains)
        {
            if (!IsPending(chain))
                _chains.Remove(client);
        }
    }

    private bool IsPending(Chain chain) => chain.Last >= journal.Applied;

    private Chain? Find(ReadOnlySpan<char> client) =>
        _chains.GetAlternateLookup<ReadOnlySpan<char>>().TryGetValue(client, out Chain? chain) && IsPending(chain) ? chain : null;

    private sealed class Chain
    {
        public long First { get; set; }

        public long Last { get; set; }

        public (ulong Run, long Position)? Hello { get; set; }

        public Dictionary<(StreamKind Stream, ulong Run), long> Held { get; } = [];
    }
}
