namespace HarakaMQ.Engine.Model.State;

/// <summary>A set of MQTT's packet identifiers, 64 to an entry, so that a client that uses them all costs little.</summary>
internal sealed class PacketIdSet
{
    private Dictionary<int, ulong>? _blocks;

    public PacketIdSet(params IEnumerable<ushort> ids)
    {
        foreach (ushort id in ids)
            Add(id);
    }

    public IEnumerable<ushort> Ascending => (_blocks?.Keys.Order() ?? Enumerable.Empty<int>())
        .SelectMany(block => Enumerable.Range(64 * block, 64)).Select(id => (ushort)id).Where(Contains);

    public bool Contains(ushort id) => (BlockOf(id) & (1ul << id)) != 0;

    public void Add(ushort id) => (_blocks ??= [])[id / 64] = BlockOf(id) | (1ul << id);

    public void Remove(ushort id)
    {
        if ((BlockOf(id) & ~(1ul << id)) is not 0 and var rest)
            _blocks![id / 64] = rest;
        else
            _blocks?.Remove(id / 64);
    }

    private ulong BlockOf(ushort id) => _blocks?.GetValueOrDefault(id / 64) ?? 0;
}
