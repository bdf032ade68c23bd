using System.Security.Cryptography;
using System.Text;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Protocol.Sessions;

/// <summary>One run of a publisher.</summary>
internal sealed class PublisherRun(string publisher, ulong run)
{
    private const int StemBytes = 12;

    public string Publisher { get; } = publisher.Replace(Scope.SiteMark, '/');

    // A message keeps its id across uplinks.
    private string FirstPublisher => publisher[(publisher.LastIndexOf(Scope.SiteMark) + 1)..];

    // A client chooses its run, so that alone would let it take another's ids.
    private string Stem => field ??= Convert.ToHexStringLower(
        SHA256.HashData(Encoding.UTF8.GetBytes(FormattableString.Invariant($"{run:x16}{FirstPublisher}"))).AsSpan(0, StemBytes));

    public string IdOf(long number) => $"{Stem}-{MessageNumbers.Show(number)}";
}

/// <summary>Messages that are neighbours in a delivery and in their run.</summary>
internal readonly record struct Stretch(PublisherRun From, long First, int Count, long Date);

/// <summary>Reads what one lane's <see cref="OriginWriter"/> wrote. It must be given every delivery, in order.</summary>
internal sealed class OriginReader
{
    private readonly List<(PublisherRun From, long Next)> _slots = [];
    private readonly List<Stretch> _read = [];
    private int _slot;
    private long _date;

    /// <summary>Gives the stretches up to the first that is malformed.</summary>
    public Stretch[] Read(ReadOnlySpan<byte> bytes)
    {
        _read.Clear();
        for (var reader = new WireReader(bytes); !reader.Rest.IsEmpty;)
        {
            long lead = reader.ReadVarint();
            if ((lead & OriginWriter.ChangesSlot) != 0)
                ReadSlot(ref reader);
            if (reader.Failed || _slot >= _slots.Count || lead >> 2 is < 1 or > int.MaxValue)
                break;

            long first = unchecked(_slots[_slot].Next + UnZigZag(reader.ReadVarint()));
            _date = unchecked(_date + ((lead & OriginWriter.ChangesDate) == 0 ? 0 : UnZigZag(reader.ReadVarint())));
            _read.Add(new Stretch(_slots[_slot].From, first, (int)(lead >> 2), _date));
            _slots[_slot] = (_slots[_slot].From, unchecked(first + (lead >> 2)));
        }

        return [.. _read];
    }

    private static long UnZigZag(long value) => (value >> 1) ^ -(value & 1);

    private void ReadSlot(ref WireReader reader)
    {
        long field = reader.ReadVarint();
        _slot = (int)Math.Clamp(field / 2, 0, OriginWriter.MaxSlots);
        if (field % 2 == 0 || _slot > Math.Min(_slots.Count, OriginWriter.MaxSlots - 1))
            return;

        ulong run = reader.ReadUInt64();
        ReadOnlySpan<byte> name = reader.ReadPrefixed();
        if (_slot == _slots.Count)
            _slots.Add(default);
        _slots[_slot] = (new PublisherRun(Encoding.UTF8.GetString(name[..Math.Min(name.Length, Limits.MaxNameBytes)]), run), 0);
    }
}
