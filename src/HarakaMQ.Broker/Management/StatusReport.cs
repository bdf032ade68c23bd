using System.Globalization;
using System.Text;
using System.Text.Json;
using HarakaMQ.Broker.Cluster;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;

namespace HarakaMQ.Broker.Management;

/// <summary>What <c>haraka status</c> shows.</summary>
internal static class StatusReport
{
    // The reply must fit one message. The queues with the most waiting come first, so the ones left out are the quiet ones.
    private const int MaxQueueBytes = 8 * 1024 * 1024;

    public static string ToJson(BrokerView view, Instant now)
    {
        BrokerOptions options = view.Options;
        IReadOnlyList<MemberStatus> members = view.DescribeMembers(now);
        using var stream = new MemoryStream();
        using (var json = new Utf8JsonWriter(stream))
        {
            json.WriteStartObject();
            json.WriteString("name", options.Name);
            json.WriteString("master", members.FirstOrDefault(member => member.State == MemberStatus.Master)?.Name);
            json.WriteNumber("formatVersion", view.State.Version.Number);
            json.WriteNumber("maxFormatVersion", options.MaxVersion);
            WriteOptional(json, "stateVerifiedAtCut", view.VerifiedCut);
            WriteMembers(json, members);
            WriteQueues(json, view, now);
            json.WriteBoolean("encrypted", options.Keyring is not null);
            json.WriteNumber("revoked", view.State.Revoked.Count);
            json.WriteNumber("retained", view.State.RetainedCount);
            json.WriteNumber("clients", view.State.Clients.Count);
            json.WriteNumber("sessions", view.Traffic.Sessions);

            json.WriteStartObject("disk");
            json.WriteNumber("usedBytes", view.Engine.LogBytes);
            json.WriteNumber("maxBytes", options.MaxDiskBytes);
            json.WriteBoolean("blocked", view.Engine.DiskStatus != StatusCode.Welcome);
            json.WriteEndObject();

            json.WriteStartObject("datagrams");
            json.WriteNumber("received", view.Traffic.Received);
            json.WriteNumber("sent", view.Traffic.Sent);
            json.WriteNumber("dropped", view.Traffic.Dropped);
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
            WriteOptional(json, "maxFormatVersion", member.MaxVersion);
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

    private static void WriteQueues(Utf8JsonWriter json, BrokerView view, Instant now)
    {
        IStateView state = view.State;
        json.WriteNumber("queueCount", state.Queues.Count);
        json.WriteStartArray("queues");
        foreach (IQueueView queue in state.Queues.OrderByDescending(queue => queue.Ready + queue.Unacked).ThenBy(queue => queue.Id))
        {
            if (json.BytesCommitted + json.BytesPending > MaxQueueBytes)
                break;

            json.WriteStartObject();
            json.WriteString("name", queue.Name);
            json.WriteNumber("ready", queue.Ready);
            json.WriteNumber("unacked", queue.Unacked);
            json.WriteNumber("consumers", queue.ConsumerCount);
            json.WriteString("client", queue.Owner?.Label);
            json.WriteString("filter", queue.Filter);
            json.WriteBoolean("durable", queue.Settings.Durable);
            json.WriteString("id", queue.Id.ToString(CultureInfo.InvariantCulture));
            WriteOptional(
                json, "clientSeenSeconds", queue.Owner is { } owner ? Math.Round(view.Engine.SilenceOf(owner, now).TotalSeconds) : null);
            json.WriteEndObject();
        }

        json.WriteEndArray();
    }
}
