namespace HarakaMQ.Storage;

/// <summary>The version that every stored file carries.</summary>
internal static class FormatVersion
{
    public const byte Current = 1;

    public static void Check(int version, string path)
    {
        if (version > Current)
            throw new IOException($"'{path}' has format version {version} and this HarakaMQ reads up to {Current}. Upgrade HarakaMQ.");
    }
}
