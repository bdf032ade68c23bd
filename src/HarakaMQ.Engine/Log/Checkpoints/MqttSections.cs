using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Commands;
using MessagePack;
using static HarakaMQ.Engine.Log.Checkpoints.SnapshotSections;

namespace HarakaMQ.Engine.Log.Checkpoints;

/// <summary>The <see cref="SnapshotSections"/> on MQTT sessions and users. They are empty at version 1.</summary>
internal static class MqttSections
{
    public static IEnumerable<ClientRecord> ClientsWithSession(BrokerState state) => state.Clients.Values.Where(it => it.Mqtt is not null);

    public static void WriteSession(ref MessagePackWriter writer, ClientRecord client)
    {
        MqttSession session = client.Mqtt!;
        writer.Write(client.Name);
        writer.Write(session.Secret);
        writer.Write(session.IsConnected);
        writer.Write(session.ExpirySeconds);
        writer.Write(session.WillDelaySeconds);
        writer.Write(session.LeftAt);
        writer.Write(session.Sequence);
        writer.Write(session.ResumedAt);
        writer.Write(session.Retired.Until);
        writer.Write(session.Retired.Qos);
        writer.Write(session.RetainedCopies);
        WriteList(ref writer, session.Received.Ascending, (ref to, id) => to.Write(id));
        WriteList(ref writer, session.Released.Ascending, (ref to, id) => to.Write(id));
        WriteList(ref writer, session.Filters.OrderBy(it => it.Key, StringComparer.Ordinal), (ref to, it) => it.Value.Write(ref to));
    }

    public static void ReadSession(ref MessagePackReader reader, BrokerState state, PackBuffer buffer)
    {
        ClientRecord client = state.Clients[reader.ReadString()!];
        MqttSession session = client.Mqtt = new MqttSession(client, reader.ReadString()!)
        {
            IsConnected = reader.ReadBoolean(),
            ExpirySeconds = reader.ReadInt64(),
            WillDelaySeconds = reader.ReadInt64(),
            LeftAt = reader.ReadInt64(),
            Sequence = reader.ReadInt64(),
            ResumedAt = reader.ReadInt64(),
            Retired = (reader.ReadInt64(), reader.ReadInt32()),
            RetainedCopies = reader.ReadInt64(),
        };
        while (!reader.TryReadNil())
            session.Received.Add(reader.ReadUInt16());
        while (!reader.TryReadNil())
            session.Released.Add(reader.ReadUInt16());
        while (!reader.TryReadNil())
        {
            MqttFilter filter = MqttFilter.Read(buffer, ref reader);
            session.Add(filter);
            if (filter.Share is not null)
                state.Sharers[filter.Key] = state.Sharers.GetValueOrDefault(filter.Key) + 1;
        }
    }

    public static void WriteUser(ref MessagePackWriter writer, KeyValuePair<string, User> user)
    {
        writer.Write(user.Key);
        user.Value.Write(ref writer);
    }

    public static void ReadUser(ref MessagePackReader reader, BrokerState state, PackBuffer buffer) =>
        state.Users.Add(reader.ReadString()!, User.Read(ref reader));
}
