using HarakaMQ.Protocol;

namespace HarakaMQ.Engine.Model.State;

/// <summary>The access keys that are shut out: all of a name, or one by its id.</summary>
internal sealed class Revocations : IRevocationsView
{
    public HashSet<string> Names { get; } = new(StringComparer.Ordinal);

    /// <summary>Each with the name of the key, or empty if no client was using it.</summary>
    public Dictionary<ulong, string> Ids { get; } = [];

    public int Count => Names.Count + Ids.Count;

    public bool HasRoom => Count < Limits.MaxRevokedKeys;

    IReadOnlySet<string> IRevocationsView.Names => Names;

    IReadOnlyDictionary<ulong, string> IRevocationsView.Ids => Ids;

    public bool Covers(string? key, ulong keyId) => key is not null && Count > 0 && (Names.Contains(key) || Ids.ContainsKey(keyId));
}
