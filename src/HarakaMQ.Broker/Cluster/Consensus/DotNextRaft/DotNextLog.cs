using System.Diagnostics.CodeAnalysis;
using System.Runtime.CompilerServices;
using DotNext.IO.Log;
using DotNext.Net.Cluster;
using DotNext.Net.Cluster.Consensus.Raft;
using DotNext.Net.Cluster.Consensus.Raft.StateMachine;
using HarakaMQ.Broker.Cluster.Messages;
using HarakaMQ.Engine.Log.Cuts;

namespace HarakaMQ.Broker.Cluster.Consensus.DotNextRaft;

/// <summary>
/// Presents the <see cref="CutLog"/> to DotNext as its Raft log. Every member that DotNext calls is implemented here.
/// </summary>
/// <remarks>
/// DotNext 6.12.2 has no supported way to plug in another log. Its cluster takes only an <see cref="IPersistentState"/>, whose
/// <c>ConfigurationStorage</c> setter is internal and abstract, so C# can implement that interface only by inheriting the setter. Of the
/// two classes that have it, <see cref="ConsensusOnlyState"/> is sealed and keeps nothing on disk. <see cref="WriteAheadLog"/> has one
/// constructor, which creates a folder of files and starts two background tasks: a second, unused log, opened under the broker's lock,
/// that a full disk could make fail. So this class derives from it and skips the constructor. Once the setter is public or has a default,
/// drop the base class and <c>GetUninitializedObject</c>.
/// </remarks>
internal sealed class DotNextLog : WriteAheadLog, IPersistentState
{
    private RaftGroup _group = null!;
    private DotNextGate _gate = null!;
    private DotNextBallot _ballot = null!;

    private DotNextLog()
        : base(null!, null!)
    {
    }

    /// <summary>The last term in which this broker was elected. Read it under the gate.</summary>
    public long? WonTerm { get; private set; }

    long IPersistentState.Term => _gate.Read(static log => log.Term);

    int IPersistentState.Version => 0;

    bool IAuditTrail.IsLogEntryLengthAlwaysPresented => false;

    long IAuditTrail.LastCommittedEntryIndex => _gate.Read(static log => log.Committed.Index);

    long IAuditTrail.LastEntryIndex => _gate.Read(static log => log.Last.Index);

    private CutLog Log => _group.Log;

    [SuppressMessage("Usage", "CA1816", Justification = "The base's finalizer must not run on fields that were never set.")]
    public static DotNextLog Create(RaftGroup group, DotNextGate gate, DotNextBallot ballot)
    {
        var log = (DotNextLog)RuntimeHelpers.GetUninitializedObject(typeof(DotNextLog));
        GC.SuppressFinalize(log);
        log._group = group;
        log._gate = gate;
        log._ballot = ballot;
        return log;
    }

    Task IAuditTrail.InitializeAsync(CancellationToken token) => Task.CompletedTask;

    // The broker applies cuts by itself, and nothing here uses DotNext's read barriers.
    ValueTask IAuditTrail.WaitForApplyAsync(CancellationToken token) => ValueTask.CompletedTask;

    ValueTask IAuditTrail.WaitForApplyAsync(long index, CancellationToken token) => ValueTask.CompletedTask;

    bool IPersistentState.IsVotedFor(in ClusterMemberId id) =>
        _gate.Read(static log => log.Vote) is var vote && (vote == 0 || DotNextMember.IdOf(vote) == id);

    async ValueTask<long> IPersistentState.IncrementTermAsync(ClusterMemberId member, CancellationToken token)
    {
        long term = 0;
        _gate.Change(() => Log.SetTerm(term = Log.Term + 1, _group.Self));
        await _ballot.CanvassAsync(term).ConfigureAwait(false);
        return term;
    }

    // A vote is given up only with its term, or one term could see two of them.
    ValueTask IPersistentState.UpdateTermAsync(long term, bool resetLastVote, CancellationToken token) => Change(() =>
    {
        if (term > Log.Term)
            Log.SetTerm(term, vote: 0);
    });

    ValueTask IPersistentState.UpdateVotedForAsync(ClusterMemberId member, CancellationToken token) =>
        Change(() => Log.SetTerm(Log.Term, _group.Others.Append(_group.Self).First(id => DotNextMember.IdOf(id) == member)));

    ValueTask<long> IAuditTrail.CommitAsync(long endIndex, CancellationToken token)
    {
        if (endIndex > _gate.Read(static log => log.Committed.Index))
            _gate.Change(() => Log.CommitOnceSynced(endIndex));
        return new(0);
    }

    // The winner of an election appends its first entry outside DotNext's lock, by when the term may be another's.
    ValueTask<long> IAuditTrail<IRaftLogEntry>.AppendAsync<TEntry>(TEntry entry, CancellationToken token)
    {
        _gate.Change(() =>
        {
            if (entry.Term == Log.Term && Log.Vote == _group.Self)
            {
                Log.Append(new LoggedCut(new CutId(Log.Last.Index + 1, Log.Term), Cut.Empty));
                WonTerm = Log.Term;
            }
        });
        return new(_gate.Read(static log => log.Last.Index));
    }

    ValueTask IAuditTrail<IRaftLogEntry>.AppendAsync<TEntry>(TEntry entry, long startIndex, CancellationToken token) =>
        throw new NotSupportedException("A broker that is far behind fetches a checkpoint, not a Raft snapshot.");

    async ValueTask IAuditTrail<IRaftLogEntry>.AppendAsync<TEntry>(
        ILogEntryProducer<TEntry> entries, long startIndex, bool skipCommitted, CancellationToken token)
    {
        List<LoggedCut> cuts = [];
        while (await entries.MoveNextAsync().ConfigureAwait(false))
            cuts.Add(((DotNextEntry)(object)entries.Current).Cut);
        if (cuts.Count > 0)
            _gate.Change(() => cuts.ForEach(Log.Append));
    }

    ValueTask<TResult> IAuditTrail.ReadAsync<TResult>(
        ILogEntryConsumer<ILogEntry, TResult> reader, long startIndex, long endIndex, CancellationToken token) =>
        ((IAuditTrail<IRaftLogEntry>)this).ReadAsync(reader, startIndex, endIndex, token);

    // What has been compacted reads as a snapshot, of which DotNext needs only the index and the term.
    ValueTask<TResult> IAuditTrail<IRaftLogEntry>.ReadAsync<TResult>(
        ILogEntryConsumer<IRaftLogEntry, TResult> reader, long startIndex, long endIndex, CancellationToken token)
    {
        DotNextEntry[] entries = _gate.Read<DotNextEntry[]>(log => startIndex <= log.Base.Index
            ? [new DotNextEntry(new LoggedCut(log.Base, Cut.Empty), isSnapshot: true)]
            : [.. Enumerable.Range(0, (int)Math.Clamp(Math.Min(endIndex, log.Last.Index) - startIndex + 1, 0, RaftCall.MaxCuts))
                .Select(offset => new DotNextEntry(log[startIndex + offset]))]);
        long? snapshotIndex = entries is [{ IsSnapshot: true } only] ? only.Cut.Id.Index : null;
        return reader.ReadAsync<DotNextEntry, DotNextEntry[]>(entries, snapshotIndex, token);
    }

    private ValueTask Change(Action change)
    {
        _gate.Change(change);
        return ValueTask.CompletedTask;
    }
}
