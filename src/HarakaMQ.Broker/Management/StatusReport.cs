using System.Buffers;
using System.Diagnostics.CodeAnalysis;
using System.Globalization;
using System.Text;
using System.Text.Json;
using HarakaMQ.Broker.Cluster;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Primitives;
using HarakaMQ.Protocol;

namespace HarakaMQ.Broker.Management;

/// <summary>What <c>haraka status</c> shows. A fleet's queues take several turns, so that the broker goes on meanwhile.</summary>
[SuppressMessage("Design", "CA1001", Justification = "The writer holds only memory.")]
internal sealed class StatusReport
{
    // The reply must fit one message. The queues with the most waiting come first, so the ones left out are the quiet ones.
    private const int MaxQueueBytes = 8 * 1024 * 1024;
    private const int QueuesPerTurn = 1024;

    private readonly ArrayBufferWriter<byte> _bytes = new();
    private readonly Utf8JsonWriter _json;
    private readonly PriorityQueue<IQueueView, (long NegatedCount, long Id)> _unwritten;
    private readonly BrokerView _view;
    private readonly MessageSampler _sampler = new();
    private Task? _loading;

    public StatusReport(BrokerView view, Instant now)
    {
        _view = view;
        _unwritten = new(view.State.Queues.Select(queue => (queue, (-queue.Ready - queue.Unacked, queue.Id))));
        _json = new Utf8JsonWriter(_bytes);
        WriteStart(view, now);
    }

    /// <summary>Writes some more. Null until it is whole.</summary>
    public string? Poll(Instant now)
    {
        for (int written = 0; _unwritten.Count > 0 && _json.BytesCommitted + _json.BytesPending <= MaxQueueBytes; written++)
        {
            if (written == QueuesPerTurn)
                return null;
            WriteQueue(_json, _view, _unwritten.Dequeue(), now);
        }

        // The backlog's age is in a record that may have to be loaded.
        if (_loading?.IsCompleted == false)
            return null;

        UplinkRow? uplink = UplinkReport.Take(_view, now, _sampler);
        if ((_loading = _sampler.TakeLoad()) is not null)
            return null;

        WriteEnd(_view, uplink);
        _json.Dispose();
        return Encoding.UTF8.GetString(_bytes.WrittenSpan);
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

    private static void WriteQueue(Utf8JsonWriter json, BrokerView view, IQueueView queue, Instant now)
    {
        json.WriteStartObject();
        json.WriteString("name", queue.Name);
        json.WriteNumber("ready", queue.Ready);
        json.WriteNumber("unacked", queue.Unacked);
        json.WriteNumber("consumers", queue.ConsumerCount);
        json.WriteString("client", queue.Owner?.Label);
        json.WriteString("filter", queue.ShownFilter);
        json.WriteString("kind", QueueReport.KindOf(queue));
        json.WriteBoolean("durable", queue.Settings.Durable);
        json.WriteString("id", queue.Id.ToString(CultureInfo.InvariantCulture));
        WriteOptional(
            json, "clientSeenSeconds", queue.Owner is { } owner ? Math.Round(view.Engine.SilenceOf(owner, now).TotalSeconds) : null);
        json.WriteEndObject();
    }

    private void WriteStart(BrokerView view, Instant now)
    {
        IReadOnlyList<MemberStatus> members = view.DescribeMembers(now);
        _json.WriteStartObject();
        _json.WriteString("name", view.Options.Name);
        _json.WriteString("master", members.FirstOrDefault(member => member.State == MemberStatus.Master)?.Name);
        _json.WriteNumber("formatVersion", view.State.Version.Number);
        _json.WriteNumber("maxFormatVersion", view.Options.MaxVersion);
        WriteOptional(_json, "stateVerifiedAtCut", view.VerifiedCut);
        WriteMembers(_json, members);
        _json.WriteNumber("queueCount", view.State.Queues.Count);
        _json.WriteStartArray("queues");
    }

    private void WriteEnd(BrokerView view, UplinkRow? uplink)
    {
        _json.WriteEndArray();
        _json.WriteBoolean("encrypted", view.Options.Keyring is not null);
        _json.WriteNumber("revoked", view.State.Revoked.Count);
        _json.WriteNumber("retained", view.State.RetainedCount);
        _json.WriteNumber("clients", view.State.Clients.Count);
        _json.WriteNumber("sessions", view.Sessions);

        _json.WriteString("notice", view.Options.AwaitsGrowing ? OverviewReport.AwaitsGrowing : null);
        _json.WriteNumber("sites", UplinkReport.CountSites(view.State));
        _json.WritePropertyName("uplink");
        JsonSerializer.Serialize(_json, uplink!, ViewsJson.Default.UplinkRow);
        _json.WriteStartObject("disk");
        _json.WriteNumber("usedBytes", view.Engine.LogBytes);
        _json.WriteNumber("maxBytes", view.Options.MaxDiskBytes);
        _json.WriteBoolean("blocked", view.Engine.DiskStatus != StatusCode.Welcome);
        _json.WriteStartArray("fullQueues");
        foreach (IDiskUser queue in view.Engine.FullQueues.Take(QueuesPerTurn))
            _json.WriteStringValue(queue.Name);
        _json.WriteEndArray();
        _json.WriteEndObject();

        _json.WriteStartObject("datagrams");
        _json.WriteNumber("received", view.Traffic.Received);
        _json.WriteNumber("sent", view.Traffic.Sent);
        _json.WriteNumber("dropped", view.Traffic.Dropped);
        _json.WriteEndObject();
        _json.WriteEndObject();
    }
}
