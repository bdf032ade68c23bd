namespace HarakaMQ.Upgrade.Rigs;

/// <summary>One test's folder, secret and processes. Disposing it ends them, and shows their output if the test failed.</summary>
internal sealed class Site : IDisposable
{
    private static readonly string[] AllRights =
        ["--admin", .. new[] { "#", "queue:#", "exchange:#" }.SelectMany(rule => new[] { "--publish", rule, "--subscribe", rule })];

    private readonly TempFolder _folder = new();
    private readonly List<Child> _children = [];

    /// <summary>Null unless <see cref="UseKeysAsync"/> was called.</summary>
    public string? SecretFile { get; private set; }

    /// <summary>A key with all rights, if there is a secret.</summary>
    public string? Key { get; private set; }

    public string this[string name] => _folder[name];

    /// <summary>Has one release write the secret and the key of all brokers and clients that start later.</summary>
    public async Task UseKeysAsync(Release release)
    {
        SecretFile = this["secret"];
        await RunAsync(release, "key", "init", SecretFile);
        Key = await IssueAsync(release, "fleet");
    }

    public async Task<string> IssueAsync(Release release, string name) =>
        (await RunAsync(release, ["key", "issue", name, "--secret", SecretFile!, .. AllRights])).Single();

    public Child Start(Release release, string program, params string[] arguments)
    {
        _children.Add(new Child(release, program, _folder.Root, arguments));
        return _children[^1];
    }

    /// <summary>Runs a <c>haraka</c> command that must succeed, and returns what it printed.</summary>
    public async Task<string[]> RunAsync(Release release, params string[] arguments)
    {
        Child command = Start(release, Child.Haraka, arguments);
        await command.SucceedAsync();
        _children.Remove(command);
        command.Dispose();
        return [.. command.Output];
    }

    public void Dispose()
    {
        foreach (Child child in _children)
        {
            if (TestContext.Current.TestState?.Result == TestResult.Failed)
                TestContext.Current.TestOutputHelper?.WriteLine(child.ToString());
            child.Dispose();
        }

        _folder.Dispose();
    }
}
