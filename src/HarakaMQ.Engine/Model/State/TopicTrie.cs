namespace HarakaMQ.Engine.Model.State;

/// <summary>
/// Filters by their words, so that matching a topic never looks at a filter that cannot match. All candidate paths advance
/// together, a word at a time, so a filter full of <c>#</c> costs no backtracking.
/// </summary>
internal sealed class TopicTrie<T>
    where T : notnull
{
    private readonly Node _root = new(null, "");
    private List<Node> _current = [];
    private List<Node> _next = [];
    private long _step;

    public void Add(string filter, T value)
    {
        Node node = _root;
        foreach (string word in Words(filter))
        {
            node.Children ??= new Dictionary<string, Node>(StringComparer.Ordinal);
            if (!node.Children.TryGetValue(word, out Node? child))
                node.Children[word] = child = new Node(node, word);
            node = child;
        }

        (node.Values ??= []).Add(value);
    }

    public void Remove(string filter, T value)
    {
        Node node = Words(filter).Aggregate(_root, (parent, word) => parent.Children![word]);
        node.Values!.Remove(value);
        for (; node is { Parent: { } parent, Values: null or { Count: 0 }, Children: null or { Count: 0 } }; node = parent)
            parent.Children!.Remove(node.Word);
    }

    /// <summary>Adds the value of each matching filter to <paramref name="matches"/>, once.</summary>
    public void Match(ReadOnlySpan<char> topic, List<T> matches)
    {
        foreach (Node node in Walk(topic))
        {
            if (node.Values is not null)
                matches.AddRange(node.Values);
        }
    }

    /// <summary>The same with a set for each filter, so that the cost does not follow the number of values.</summary>
    public void Match(ReadOnlySpan<char> topic, List<HashSet<T>> matches)
    {
        foreach (Node node in Walk(topic))
        {
            if (node.Values is { Count: > 0 })
                matches.Add(node.Values);
        }
    }

    // As in RabbitMQ, an empty key has no words, so '#' matches it and '*' does not.
    private static string[] Words(string filter) => filter == "" ? [] : filter.Split('.');

    private List<Node> Walk(ReadOnlySpan<char> topic)
    {
        BeginStep();
        Activate(_root);
        foreach (Range word in topic.Split('.'))
        {
            if (topic.IsEmpty)
                break;

            BeginStep();
            foreach (Node node in _current)
            {
                Activate(node.Child(topic[word]));
                Activate(node.Child("*"));
                if (node.Word == "#")
                    Activate(node);
            }
        }

        return _next;
    }

    private void BeginStep()
    {
        (_current, _next) = (_next, _current);
        _next.Clear();
        _step++;
    }

    // '#' also matches no word at all, so activating a node activates its '#' child too.
    private void Activate(Node? node)
    {
        for (; node is not null && node.ActiveAtStep != _step; node = node.Child("#"))
        {
            node.ActiveAtStep = _step;
            _next.Add(node);
        }
    }

    private sealed class Node(Node? parent, string word)
    {
        public Node? Parent { get; } = parent;

        public string Word { get; } = word;

        public Dictionary<string, Node>? Children { get; set; }

        public HashSet<T>? Values { get; set; }

        public long ActiveAtStep { get; set; }

        public Node? Child(ReadOnlySpan<char> name) =>
            Children is not null && Children.GetAlternateLookup<ReadOnlySpan<char>>().TryGetValue(name, out Node? child) ? child : null;
    }
}
