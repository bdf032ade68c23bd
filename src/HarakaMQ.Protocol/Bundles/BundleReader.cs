using HarakaMQ.Primitives;

namespace HarakaMQ.Protocol.Bundles;

/// <summary>A place in a bundle at which reading can go on later.</summary>
internal readonly record struct Bookmark(int Offset, int Remaining, bool HasBodies);

/// <summary>Walks the series of a bundle, and the bodies of each. Bodies that are not asked for are passed over.</summary>
internal ref struct BundleReader(ReadOnlySpan<byte> bundle, Bookmark from = default)
{
    private readonly int _length = bundle.Length;
    private WireReader _reader = new(bundle[from.Offset..]);
    private bool _hasBodies = from.HasBodies;

    public ReadOnlySpan<byte> Head { get; private set; }

    /// <summary>Where the current series starts in the bundle.</summary>
    public int SeriesOffset { get; private set; }

    /// <summary>The commands of the current series that have not been read or skipped.</summary>
    public int Remaining { get; private set; } = from.Remaining;

    /// <summary>How far into the bundle reading has come.</summary>
    public readonly int Offset => _length - _reader.Rest.Length;

    public readonly Bookmark Bookmark => new(Offset, Remaining, _hasBodies);

    /// <summary>The number of commands in untrusted bytes, or zero if they are not a bundle.</summary>
    public static long CountCommands(ReadOnlySpan<byte> bundle)
    {
        var reader = new BundleReader(bundle);
        long count = 0;
        while (reader.NextSeries())
            count += reader.Remaining;
        return reader._reader.Failed ? 0 : count;
    }

    public bool NextSeries()
    {
        Skip(Remaining);
        if (_reader.Rest.IsEmpty)
            return false;

        SeriesOffset = Offset;
        Head = _reader.ReadPrefixed();
        int count = _reader.ReadUInt16();
        _hasBodies = count < BundleWriter.NoBodiesFlag;
        Remaining = count & ~BundleWriter.NoBodiesFlag;
        if (Remaining == 0)
            _reader.Fail();
        return !_reader.Failed;
    }

    public ReadOnlySpan<byte> NextBody()
    {
        Remaining--;
        return _hasBodies ? _reader.ReadPrefixed() : default;
    }

    public void Skip(int count)
    {
        for (int skipped = 0; _hasBodies && skipped < count && !_reader.Failed; skipped++)
            _reader.ReadPrefixed();
        Remaining -= count;
    }
}
