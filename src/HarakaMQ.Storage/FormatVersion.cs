namespace HarakaMQ.Storage;

/// <summary>The versions of what is stored.</summary>
internal static class FormatVersion
{
    /// <summary>The layout of segments, watermarks and checksummed files, which each of them carries.</summary>
    public const byte Current = 1;

    /// <summary>The newest that a folder's stamp may name. It covers what the records and checkpoints in those files mean.</summary>
    public const int NewestFolder = 2;

    public static void Check(int version, string path, int newest = Current)
    {
        if (version > newest)
            throw new IOException($"'{path}' has format version {version} and this HarakaMQ reads up to {newest}. Upgrade HarakaMQ.");
    }
}
