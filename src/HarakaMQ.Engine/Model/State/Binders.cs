using HarakaMQ.Protocol.Access;

namespace HarakaMQ.Engine.Model.State;

/// <summary>
/// For each key's name, the bindings of its own queues, and the id of the key that last made each. Such a queue needs no right to be
/// read, so only its bindings can follow a narrower key.
/// </summary>
internal sealed class Binders
{
    private readonly Dictionary<string, Dictionary<Binding, ulong>> _byName = new(StringComparer.Ordinal);

    public IEnumerable<KeyValuePair<Binding, ulong>> All => _byName.Values.SelectMany(bindings => bindings);

    public IEnumerable<KeyValuePair<Binding, ulong>> Of(string name) =>
        _byName.TryGetValue(name, out Dictionary<Binding, ulong>? bindings) ? bindings : Array.Empty<KeyValuePair<Binding, ulong>>();

    public void Set(Binding binding, ulong keyId)
    {
        string name = Scope.OwnerOf(binding.Queue.Name)!;
        if (!_byName.TryGetValue(name, out Dictionary<Binding, ulong>? bindings))
            _byName[name] = bindings = [];
        bindings[binding] = keyId;
    }

    public void Remove(Binding binding)
    {
        if (_byName.Count > 0 && Scope.OwnerOf(binding.Queue.Name) is { } name
            && _byName.TryGetValue(name, out Dictionary<Binding, ulong>? bindings) && bindings.Remove(binding) && bindings.Count == 0)
        {
            _byName.Remove(name);
        }
    }
}
