using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Engine.Model.State;

/// <summary>What a binding of a headers exchange asks of a message. An argument with no value asks only that the header is there.</summary>
internal sealed class HeaderPattern
{
    private readonly KeyValuePair<string, object?>[] _wanted;
    private readonly bool _needsAll;

    public HeaderPattern(BindingArguments? arguments)
    {
        Dictionary<string, object?> table = arguments?.ToTable() ?? [];
        object? mode = table.Remove("x-match", out object? given) ? given : "all";
        IsValid = mode is "all" or "any" or "all-with-x" or "any-with-x";
        _needsAll = mode is "all" or "all-with-x";
        _wanted = [.. table.Where(it => mode is "all-with-x" or "any-with-x" || !it.Key.StartsWith("x-", StringComparison.Ordinal))];
    }

    public bool IsValid { get; }

    public bool Matches(Dictionary<string, object?> headers)
    {
        foreach ((string name, object? wanted) in _wanted)
        {
            if ((headers.TryGetValue(name, out object? value) && (wanted is null || wanted.Equals(value))) != _needsAll)
                return !_needsAll;
        }

        return _needsAll;
    }
}
