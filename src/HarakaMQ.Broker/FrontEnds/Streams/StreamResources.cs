using HarakaMQ.Broker.Budgets;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Engine.Sessions;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.FrontEnds.Streams;

/// <summary>What all connections of one protocol share: the budgets of memory, and buffers that each uses in its turn.</summary>
internal abstract class StreamResources(EngineView view)
{
    private const int MaxSpareBundles = 16;

    private readonly Stack<BundleWriter> _spareBundles = new();

    /// <summary>The time of this turn, for at-most-once messages, which are pushed without one.</summary>
    public Instant Now { get; set; }

    public EngineView View => view;

    public SendBudget SendBudget { get; } = new();

    public ReceiveBudget ReceiveBudget { get; } = new();

    // An at-most-once message is sent to its subscribers while its publisher still uses the first of these.
    public PackBuffer Envelopes { get; } = new();

    public PackBuffer Commands { get; } = new();

    public PackBuffer Deliveries { get; } = new();

    public Queue<StreamConnection> Woken { get; } = new();

    /// <summary>The connections that are to be woken when their <see cref="Linger"/> ends, the earliest first.</summary>
    public Queue<(Instant Until, IClientSession Connection)> Lingering { get; } = new();

    public List<CommandResult> Results { get; } = [];

    public BundleWriter RentBundle() => _spareBundles.TryPop(out BundleWriter? spare) ? spare : new BundleWriter();

    public void Return(BundleWriter bundle)
    {
        bundle.Clear();
        if (_spareBundles.Count < MaxSpareBundles)
            _spareBundles.Push(bundle);
    }

    public void Note(IncidentKind kind, ReadOnlySpan<char> subject, string cause) => view.Incidents.Note(kind, subject, cause);
}
