using System.Globalization;
using System.Text;
using HarakaMQ.Client.Core.GuaranteedDelivery;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Sessions;

namespace HarakaMQ.Client.Routing;

/// <summary>
/// The addresses that were given, and the members that a cluster has told of. These are kept in the outbox's folder with the one that
/// last served, so that a device that wakes goes straight to a broker that is alive.
/// </summary>
internal sealed class KnownBrokers
{
    private readonly HostAndPort[] _given;
    private readonly Outbox _outbox;
    private HostAndPort[] _members = [];
    private HostAndPort _home;

    public KnownBrokers(HostAndPort[] given, Outbox outbox)
    {
        (_given, _outbox, _home) = (given, outbox, given[0]);

        // What was learnt from other addresses may be another cluster altogether.
        if (Encoding.UTF8.GetString(outbox.ReadBrokers()).Split('\n') is [var learntFrom, var tag, var home, .. var members]
            && learntFrom == string.Join(',', given) && uint.TryParse(tag, CultureInfo.InvariantCulture, out uint number))
        {
            (Tag, _members, _home) = (number, Parse(members), Parse([home]).FirstOrDefault(_home));
        }
    }

    /// <summary>The <see cref="MemberList.Tag"/> of the members.</summary>
    public uint Tag { get; private set; }

    /// <summary>In the order in which to try them.</summary>
    public HostAndPort[] All => [.. _given.Concat(_members).Distinct().OrderBy(name => name != _home)];

    public static HostAndPort[] Parse(string[] addresses) => [.. addresses
        .Select(text => HostAndPort.TryParse(text, Limits.DefaultPort, out HostAndPort name) ? name : default)
        .Where(name => name.Port > 0)];

    public void Learn(MemberList members)
    {
        (Tag, _members) = (members.Tag, Parse(members.Addresses));
        Save();
    }

    public void SettleAt(HostAndPort name)
    {
        if (name == _home)
            return;

        _home = name;
        if (Tag != 0)
            Save();
    }

    private void Save()
    {
        string[] lines =
            [string.Join(',', _given), Tag.ToString(CultureInfo.InvariantCulture), $"{_home}", .. _members.Select(it => $"{it}")];
        _outbox.WriteBrokers(Encoding.UTF8.GetBytes(string.Join('\n', lines)));
    }
}
