using HarakaMQ.Broker.Budgets;
using HarakaMQ.Engine;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.Uplink;

/// <summary>What the ends of links share.</summary>
internal sealed record LinkResources(MessageEngine Engine, SendBudget SendBudget, RandomSource Random)
{
    public LinkFrames Frames { get; } = new();

    public List<CommandResult> Results { get; } = [];
}
