using System.Globalization;
using System.Text;
using System.Text.Json;
using HarakaMQ.Broker.Cluster;
using HarakaMQ.Broker.Links;
using HarakaMQ.Broker.Queues;
using HarakaMQ.Broker.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol.Sessions;
using HarakaMQ.UdpTransport.Sessions;

namespace HarakaMQ.Broker.Management;

/// <summary>What <c>haraka status</c> shows.</summary>
internal static class StatusReport
{
    // The reply must fit one message. The queues with the most waiting come first, so the ones left out are the quiet ones.
    private const int MaxQueueBytes = 8 * 1024 * 1024;

    public static string ToJson(Switchboard board, Instant now)
    {
        (BrokerOptions options, Journal journal, Listener listener) = (board.Options, board.Journal, board.Listener);
        IReadOnlyList<MemberStatus> members = board.Cluster.Describe(now);
        using var stream = new MemoryStream();
        using (var json = new Utf8JsonWriter(stream))
        {
            json.WriteStartObject();
            json.WriteString("name", options.Name);
            json.WriteString("master", members.FirstOrDefault(member => member.State == MemberStatus.Master)?.Name);
            WriteMembers(json, members);
            WriteQueues(json, board, now);
            json.WriteBoolean("encrypted", options.Keyring is not null);
            json.WriteNumber("revoked", journal.State.Revoked.Count);
            json.WriteNumber("retained", journal.State.Retained.All.Count);
            json.WriteNumber("clients", journal.State.Clients.Count);
            json.WriteNumber("sessions", listener.SessionCount);

            json.WriteStartObject("disk");
            json.WriteNumber("usedBytes", journal.Logs.Bytes);
            json.WriteNumber("maxBytes", options.MaxDiskBytes);
            json.WriteBoolean("blocked", board.Disk.Check() != StatusCode.Welcome);
            json.WriteEndObject();

            json.WriteStartObject("datagrams");
            json.WriteNumber("received", listener.Traffic.Received);
            json.WriteNumber("sent", listener.Traffic.Sent);
            json.WriteNumber("dropped", listener.Traffic.Dropped);
            json.WriteEndObject();
            json.WriteEndObject();
        }

        return Encoding.UTF8.GetString(stream.GetBuffer(), 0, (int)stream.Length);
    }

    private static void WriteMembers(Utf8JsonWriter json, IReadOnlyList<MemberStatus> members)
    {
        json.WriteStartArray("members");
        foreach (MemberStatus member in members)
        {
            json.WriteStartObject();
            json.WriteString("name", member.Name);
            json.WriteString("address", member.Address);
            json.WriteString("state", member.State);
            json.WriteBoolean("voter", member.IsVoter);
            WriteOptional(json, "lag", member.Lag);
            WriteOptional(json, "clockOffsetMs", member.ClockOffset?.TotalMilliseconds);
            WriteOptional(json, "clients", member.Clients);
            json.WriteEndObject();
        }

        json.WriteEndArray();
    }

    private static void WriteOptional(Utf8JsonWriter json, string name, double? value)
    {
        if (value is { } number)
            json.WriteNumber(name, number);
        else
            json.WriteNull(name);
    }

    private static void WriteQueues(Utf8JsonWriter json, Switchboard board, Instant now)
    {
        BrokerState state = board.Journal.State;
        json.WriteNumber("queueCount", state.Queues.Count);
        json.WriteStartArray("queues");
        foreach (SmartQueue queue in state.Queues.Values.OrderByDescending(queue => queue.Ready + queue.Unacked).ThenBy(queue => queue.Id))
        {
            if (json.BytesCommitted + json.BytesPending > MaxQueueBytes)
                break;

            json.WriteStartObject();
            json.WriteString("name", queue.Name);
            json.WriteNumber("ready", queue.Ready);
            json.WriteNumber("unacked", queue.Unacked);
            json.WriteNumber("consumers", queue.Consumers.Count);
            json.WriteString("client", queue.Owner?.Label);
            json.WriteString("filter", queue.Filter);
            json.WriteBoolean("durable", queue.Settings.Durable);
            json.WriteString("id", queue.Id.ToString(CultureInfo.InvariantCulture));
            WriteOptional(
                json, "clientSeenSeconds", queue.Owner is { } owner ? Math.Round(board.SilenceOf(owner, now).TotalSeconds) : null);
            json.WriteEndObject();
        }

        json.WriteEndArray();
    }
}
