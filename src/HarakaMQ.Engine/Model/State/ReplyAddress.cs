using System.Globalization;
using System.Security.Cryptography;
using System.Text;
using HarakaMQ.Protocol;

namespace HarakaMQ.Engine.Model.State;

/// <summary>
/// Where a native client answers an MQTT client's request: a queue's id, a signature and the response topic. Whoever is told it may
/// reach that session on that topic with no further right, and on no other. For a request that crossed a link, the queue
/// is that link's backlog, and the topic is the address that the request had on the other side.
/// </summary>
internal static class ReplyAddress
{
    private const string Prefix = Names.GeneratedPrefix + "$";
    private const int IdDigits = 16;
    private const int SignatureBytes = 12;

    private static int TopicStart => Prefix.Length + IdDigits + (2 * SignatureBytes);

    public static string Make(long queue, string secret, ReadOnlySpan<char> topic)
    {
        byte[] signature = HMACSHA256.HashData(Encoding.UTF8.GetBytes(secret), Encoding.UTF8.GetBytes(topic.ToArray()));
        return string.Create(
            CultureInfo.InvariantCulture, $"{Prefix}{queue:x16}{Convert.ToHexStringLower(signature, 0, SignatureBytes)}{topic}");
    }

    /// <summary>Empty if it is no such address.</summary>
    public static ReadOnlySpan<char> TopicOf(ReadOnlySpan<char> address) =>
        address.Length > TopicStart && address.StartsWith(Prefix) ? address[TopicStart..] : default;

    public static SmartQueue? FindQueue(BrokerState state, ReadOnlySpan<char> address) =>
        TopicOf(address) is { IsEmpty: false } topic
        && long.TryParse(address.Slice(Prefix.Length, IdDigits), NumberStyles.AllowHexSpecifier, CultureInfo.InvariantCulture, out long id)
        && state.Queues.GetValueOrDefault(id) is { Owner: { } owner } queue && (owner.Mqtt?.Secret ?? owner.Link?.Secret) is { } secret
        && address.SequenceEqual(Make(id, secret, topic))
            ? queue
            : null;
}
