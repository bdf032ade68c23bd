using System.Globalization;
using System.Text;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Sessions;

namespace HarakaMQ.Client.Routing;

/// <summary>
/// The broker addresses that the user gave, and the members that the cluster announced. They are stored with the one that last
/// served, so that a device that wakes goes straight to a live broker.
/// </summary>
internal sealed class KnownBrokers
{
    private readonly HostAndPort[] _given;
    private HostAndPort[] _members = [];
    private HostAndPort _preferred;
    private bool _isUnsaved;

    /// <param name="given">The addresses in the settings.</param>
    /// <param name="stored">What <see cref="TakeUnsaved"/> last returned in an earlier run, or nothing.</param>
    public KnownBrokers(HostAndPort[] given, byte[] stored)
    {
        _given = given;
        _preferred = given[0];

        // Members that were learnt through other addresses may belong to another cluster.
        if (Encoding.UTF8.GetString(stored).Split('\n') is [var learntFrom, var tag, var preferred, .. var members]
            && learntFrom == string.Join(',', given) && uint.TryParse(tag, CultureInfo.InvariantCulture, out uint number))
        {
            Tag = number;
            _members = Parse(members);
            _preferred = Parse([preferred]).FirstOrDefault(_preferred);
        }
    }

    /// <summary>The <see cref="MemberList.Tag"/> of the members. Zero until a cluster has announced any.</summary>
    public uint Tag { get; private set; }

    /// <summary>Every address, in the order in which to try them.</summary>
    public HostAndPort[] All => [.. _given.Concat(_members).Distinct().OrderBy(name => name != _preferred)];

    public static HostAndPort[] Parse(string[] addresses) => [.. addresses
        .Select(text => HostAndPort.TryParse(text, Limits.DefaultPort, out HostAndPort name) ? name : default)
        .Where(name => name.Port > 0)];

    public void Learn(MemberList members)
    {
        Tag = members.Tag;
        _members = Parse(members.Addresses);
        _isUnsaved = true;
    }

    /// <summary>Puts a broker first in <see cref="All"/>.</summary>
    public void Prefer(HostAndPort name)
    {
        _isUnsaved |= name != _preferred && Tag != 0;
        _preferred = name;
    }

    /// <summary>The bytes to store, or null if nothing has changed since the last call.</summary>
    public byte[]? TakeUnsaved()
    {
        if (!_isUnsaved)
            return null;

        _isUnsaved = false;
        string[] lines =
            [string.Join(',', _given), Tag.ToString(CultureInfo.InvariantCulture), $"{_preferred}", .. _members.Select(it => $"{it}")];
        return Encoding.UTF8.GetBytes(string.Join('\n', lines));
    }
}
