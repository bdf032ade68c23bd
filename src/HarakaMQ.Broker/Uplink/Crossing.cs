using System.Buffers;
using System.Text;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Commands;
using MessagePack;

namespace HarakaMQ.Broker.Uplink;

/// <summary>What changes in a message when it crosses a link: whatever means something at one broker only.</summary>
internal static class Crossing
{
    private static readonly byte[] GeneratedPrefix = Encoding.UTF8.GetBytes(Names.GeneratedPrefix);

    /// <summary>The head for the other broker.</summary>
    /// <param name="buffer">Holds the result.</param>
    /// <param name="head">The head as it was logged here.</param>
    /// <param name="history">Its way as a dead letter, if it has one.</param>
    /// <param name="lifeLeft">In microseconds, or null for ever.</param>
    /// <param name="peerTime">The least that the other broker's log time can be now.</param>
    public static ReadOnlySpan<byte> Leave(PackBuffer buffer, ReadOnlySpan<byte> head, byte[]? history, long? lifeLeft, long peerTime)
    {
        EnvelopeView.TryRead(buffer, head, out EnvelopeView it);
        bool isTopicCall = it.IsTopicCall && history is null;
        if (isTopicCall && lifeLeft is null && !it.Mandatory && Command.KindOf(head) == CommandKind.Publish)
            return head;

        DeadLetterHistory? dead = DeadLetterHistory.Read(history);
        string key = dead?.RoutingKey ?? it.RoutingKey.ToString();
        string? exchange = isTopicCall ? null : (dead?.Exchange ?? it.Exchange.ToString()) switch
        {
            "" => "",
            Names.RequestExchange => Names.RequestExchange,
            _ => Names.TopicExchange,
        };
        long? expiry =
            lifeLeft is not { } life ? null : it.Deadline == 0 ? life / 1000 : -Math.Max(Validity.Passed, (peerTime + life) / 1000);
        key = exchange == "" ? ReplyAddress.TopicOf(key).ToString() : key;
        return new Envelope(key, exchange, Mandatory: false, it.Retain && isTopicCall, expiry, [.. it.Properties]).Write(buffer);
    }

    /// <summary>The head for this broker. A request's replies are addressed to the link that it came by.</summary>
    public static ReadOnlySpan<byte> Arrive(PackBuffer buffer, ReadOnlySpan<byte> head, scoped in EnvelopeView it, ILinkView link)
    {
        if (it.Properties.IndexOf(GeneratedPrefix) < 0 || Readdress(it.Properties, link) is not { } properties)
            return head;

        long? expiry = it.Deadline == 0 ? it.ExpiresAfterMs : -it.Deadline / 1000;
        return new Envelope(it.RoutingKey.ToString(), it.IsTopicCall ? null : it.Exchange.ToString(), false, it.Retain, expiry, properties)
            .Write(buffer);
    }

    /// <summary>The publisher as a hub shows it: behind the site's name, which the site cannot choose.</summary>
    public static string Vouch(string? site, string publisher)
    {
        string name = string.Concat(publisher.Select(it => char.IsControl(it) && it != Scope.SiteMark ? '?' : it));
        name = site is null ? name : site + Scope.SiteMark + name;
        Encoding.UTF8.GetEncoder().Convert(name, stackalloc byte[Limits.MaxNameBytes], flush: true, out int fitting, out _, out _);
        return name[..fitting];
    }

    private static byte[]? Readdress(ReadOnlySpan<byte> properties, ILinkView link)
    {
        ReadOnlyMemory<byte> value = HeaderTable.FindProperty(properties, PropertyNumbers.ReplyTo);
        try
        {
            var reader = new MessagePackReader(value);
            if (value.IsEmpty || reader.ReadString() is not { } queue || !queue.StartsWith(Names.GeneratedPrefix, StringComparison.Ordinal)
                || link.AddressRepliesTo(queue) is not { } address || Encoding.UTF8.GetByteCount(address) > Limits.MaxNameBytes)
            {
                return null;
            }

            var written = new ArrayBufferWriter<byte>();
            var writer = new MessagePackWriter(written);
            writer.Write(address);
            writer.Flush();
            return [.. properties[..^value.Length], .. written.WrittenSpan, .. value.Span[(int)reader.Consumed..]];
        }
        catch (Exception error) when (PackBuffer.IsMalformed(error))
        {
            return null;
        }
    }
}
