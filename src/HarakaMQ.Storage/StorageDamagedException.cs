namespace HarakaMQ.Storage;

/// <summary>Data that was synced is no longer what was written.</summary>
internal sealed class StorageDamagedException(string path, long offset, string what)
    : IOException($"'{path}' is damaged at offset {offset}: {what}. Restore the folder from a backup, or move it away to start empty.")
{
    /// <summary>The message without its remedy.</summary>
    public string Finding { get; } = $"'{path}' is damaged at offset {offset}: {what}";
}
