namespace HarakaMQ.Storage;

/// <summary>Data that was synced is no longer what was written.</summary>
internal sealed class StorageDamagedException(string path, long offset, string what)
    : IOException($"'{path}' is damaged at offset {offset}: {what}. Restore a backup, or run 'haraka repair' on the data folder.")
{
    /// <summary>The message without its remedy.</summary>
    public string Finding { get; } = $"'{path}' is damaged at offset {offset}: {what}";
}
