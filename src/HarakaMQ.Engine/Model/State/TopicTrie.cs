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

    // No further word changes the result once no path is left, or only a filter's final '#'.
    private bool IsDecided => _next is [] or [{ IsHash: true, IsLeaf: true }];

    public void Add(string filter, T value)
    {
        Node node = _root;
        foreach (string word in Words(filter))
            node = node.Child(word) ?? node.AddChild(word);

        (node.Values ??= []).Add(value);
    }

    public void Remove(string filter, T value)
    {
        Node node = Words(filter).Aggregate(_root, (parent, word) => parent.Child(word)!);
        node.Values!.Remove(value);
        for (; node is { Parent: { } parent, Values: null or { Count: 0 }, IsLeaf: true }; node = parent)
            parent.RemoveChild(node.Word);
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
        for (bool hasWord = !topic.IsEmpty; hasWord && !IsDecided;)
        {
            int dot = topic.IndexOf('.');
            hasWord = dot >= 0;
            ReadOnlySpan<char> word = hasWord ? topic[..dot] : topic;
            topic = topic[(dot + 1)..];

            BeginStep();
            foreach (Node node in _current)
            {
                Activate(node.Child(word));
                Activate(node.Star);
                if (node.IsHash)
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
        for (; node is not null && node.ActiveAtStep != _step; node = node.Hash)
        {
            node.ActiveAtStep = _step;
            _next.Add(node);
        }
    }

    private sealed class Node(Node? parent, string word)
    {
        private Dictionary<string, Node>? _words;

        // Topics in a row mostly begin with the same words, and comparing is cheaper than hashing.
        private Node? _lastFound;

        public Node? Parent { get; } = parent;

        public string Word { get; } = word;

        public bool IsHash => Word is "#";

        public Node? Star { get; private set; }

        public Node? Hash { get; private set; }

        public bool IsLeaf => _words is null && Star is null && Hash is null;

        public HashSet<T>? Values { get; set; }

        public long ActiveAtStep { get; set; }

        public Node? Child(ReadOnlySpan<char> name) => name switch
        {
            "*" => Star,
            "#" => Hash,
            _ when _words is null => null,
            _ when _lastFound is { } last && name.SequenceEqual(last.Word) => last,
            _ => _words.GetAlternateLookup<ReadOnlySpan<char>>().TryGetValue(name, out Node? child) ? _lastFound = child : null,
        };

        public Node AddChild(string name) => name switch
        {
            "*" => Star = new Node(this, name),
            "#" => Hash = new Node(this, name),
            _ => (_words ??= [])[name] = new Node(this, name),
        };

        public void RemoveChild(string name)
        {
            _lastFound = null;
            if (name is "*")
                Star = null;
            else if (name is "#")
                Hash = null;
            else if (_words!.Remove(name) && _words.Count == 0)
                _words = null;
        }
    }
}
