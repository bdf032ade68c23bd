using System.Security.Cryptography;
using System.Text;
using HarakaMQ.Primitives;

namespace HarakaMQ.Protocol.Access;

/// <summary>How a key's name goes into the names of its clients and of what they own.</summary>
internal static class Scope
{
    /// <summary>A made-up client id is this and 16 hexadecimal digits.</summary>
    public const string AnonymousPrefix = "anonymous-";

    /// <summary>In a publisher's label, it follows the name of each site through which the message came up.</summary>
    public const char SiteMark = '\x1f';

    /// <summary>The id of a site's own end of its link.</summary>
    public const string UplinkId = "uplink";

    // No client id has a control character, so none can pass as another key's, or as scoped at all.
    private const char Separator = '\n';

    // Ends an MQTT client's name, so that it is never the same client as a native one with its id.
    private const char MqttMark = '\r';
    private const char AmqpMark = '\t';
    private const char LinkMark = '\v';

    /// <summary>The name under which a broker knows a client.</summary>
    public static string ClientName(string? key, string clientId)
    {
        string name = key is null ? clientId : key + Separator + clientId;
        return Names.CheckLength("", name) is null
            ? name
            : key + Separator + Convert.ToHexStringLower(SHA256.HashData(Encoding.UTF8.GetBytes(clientId))) + Separator;
    }

    /// <summary>The same for an MQTT client, whose id has at most <see cref="Limits.MaxMqttClientIdBytes"/>.</summary>
    public static string MqttClientName(string? user, string clientId) => ClientName(user, clientId) + MqttMark;

    /// <summary>The same for an AMQP connection, whose id is no longer than that.</summary>
    public static string AmqpClientName(string? user, string clientId) => ClientName(user, clientId) + AmqpMark;

    /// <summary>The same for one end of a link between brokers.</summary>
    public static string LinkClientName(string? key, string clientId) => ClientName(key, clientId) + LinkMark;

    public static bool IsLink(ReadOnlySpan<char> clientName) => clientName is [.., LinkMark];

    public static bool IsMqtt(string clientName) => clientName.EndsWith(MqttMark);

    public static bool IsAmqp(string clientName) => clientName.EndsWith(AmqpMark);

    /// <summary>Null for a client that has no key.</summary>
    public static string? KeyOf(ReadOnlySpan<char> clientName) =>
        clientName.IndexOf(Separator) is >= 0 and var end ? clientName[..end].ToString() : null;

    /// <summary>Whether a client's id is of the form that the library makes up when it is given none.</summary>
    public static bool IsAnonymous(ReadOnlySpan<char> clientName) =>
        clientName[(clientName.IndexOf(Separator) + 1)..] is var id
        && id.Length == AnonymousPrefix.Length + (2 * sizeof(ulong)) && id.StartsWith(AnonymousPrefix);

    /// <summary>A client's name as people see it: <c>KEY/ID</c>.</summary>
    public static string Label(string clientName) => clientName.TrimEnd(Separator, MqttMark, AmqpMark, LinkMark).Replace(Separator, '/');

    /// <summary>What a queue's name begins with if the client library made it up.</summary>
    public static string GeneratedPrefix(string? key) => key is null ? Names.GeneratedPrefix : $"{Names.GeneratedPrefix}{key}/";

    /// <summary>A queue's name that nobody can guess.</summary>
    public static string GenerateName(string? key, RandomSource random) =>
        FormattableString.Invariant($"{GeneratedPrefix(key)}{random():x16}{random():x16}");

    /// <summary>
    /// Whether a queue or an exchange belongs to a key, which then needs no rule for it. A key's name has no slash, so a name has at most
    /// one owner.
    /// </summary>
    public static bool Owns(string key, ReadOnlySpan<char> name) => name.IndexOf('/') is >= 0 and var end && name[..end] is var stem
        && (stem.SequenceEqual(key) || Follows(stem, Names.GeneratedPrefix, key) || Follows(stem, Names.ParkedPrefix, key));

    /// <summary>The name of the key that <see cref="Owns"/> a queue or an exchange, if any can.</summary>
    public static string? OwnerOf(string name) => name.IndexOf('/') is >= 0 and var end
        ? name[(name.StartsWith(Names.GeneratedPrefix, StringComparison.Ordinal) ? Names.GeneratedPrefix.Length
            : name.StartsWith(Names.ParkedPrefix, StringComparison.Ordinal) ? Names.ParkedPrefix.Length
            : 0)..end]
        : null;

    /// <summary>A key of such a name would own what is another key's.</summary>
    public static bool IsReserved(string key) =>
        key.StartsWith(Names.ReservedPrefix, StringComparison.Ordinal) || key.StartsWith(Names.ParkedPrefix, StringComparison.Ordinal);

    private static bool Follows(ReadOnlySpan<char> stem, string prefix, string key) =>
        stem.StartsWith(prefix) && stem[prefix.Length..].SequenceEqual(key);
}
