using System.Text.Json.Serialization;

namespace HarakaMQ.Broker.Management;

// What /api answers with. docs/monitoring.md explains the fields. A queue's id is text, because JavaScript would round the number.

internal sealed record Overview(
    string Name, string Address, string? Trouble, bool Encrypted, double ClockSeconds, MessageTotals Messages, QueueTotals Queues,
    int Clients, int Sessions, int Retained, DiskUse Disk, DatagramTotals Datagrams, MemberRow[] Members, UnroutedRow[] Unrouted,
    IncidentTotals Incidents, HistoryTotals History, int MqttConnections, int AmqpConnections, UplinkRow? Uplink, int Sites);

internal sealed record UplinkRow(string Address, string State, string? Problem, long Messages, long Bytes, double? OldestSeconds);

internal sealed record HistoryTotals(int Count, long Messages, long Bytes);

internal sealed record IncidentTotals(
    long Refused, long KeysRejected, long Blocked, long Dropped, long Deleted, long Unbound, long Disconnected);

internal sealed record MessageTotals(long Published, long Unrouted, long Delivered, long Acknowledged, long GivenUp, long AtMostOnce);

internal sealed record QueueTotals(
    int Count, long Ready, long Unacked, long Parked, int Consumers, int Unattended, int Groups, int GroupReaders);

internal sealed record DiskUse(long UsedBytes, long MaxBytes, long FreeBytes, bool Blocked);

internal sealed record DatagramTotals(long Received, long Sent, long Dropped);

internal sealed record MemberRow(string Name, string Address, string State, bool Voter, long? Lag, double? ClockOffsetMs, int? Clients);

internal sealed record UnroutedRow(string Exchange, string Topic, long Count, double AgoSeconds);

internal sealed record Page<T>(int Total, int Offset, T[] Items);

internal sealed record QueueRow(
    string Id, string Name, string Kind, bool Durable, long Ready, long Unacked, int Consumers, double? OldestSeconds, string? Client,
    double? ClientSeenSeconds, string? Filter, long Parked, bool MatchesTopic, bool ClientPresent, bool Unbound,
    string? OrderBy, long Bytes, long? MaxBytes);

internal sealed record HistoryRow(string Filter, long Messages, long Bytes, long MaxBytes, double KeepSeconds, DateTimeOffset Since);

internal sealed record ClientRow(
    string Name, string State, double SeenSeconds, string? Address, string? Member, double? RoundTripMs, double? Loss, long Waiting,
    long Unacked, int Subscriptions, string? KeyId, bool Revoked, string Protocol);

internal sealed record UserRow(string Name, string Id, string[] Publish, string[] Subscribe, bool Revoked);

internal sealed record RevokedRow(string? Name, string? KeyId);

internal sealed record QueuePeek(QueueRow Queue, MessageList Next, MessageList? Parked);

internal sealed record MessageList(string Queue, long Total, string? Withheld, MessageRow[] Items);

internal sealed record MessageRow(
    string? Topic, string? Publisher, double? AgeSeconds, int Bytes, string? HeldBy, int Deliveries, string? DiedIn, string? DiedOf,
    string? Text, string? Hex, bool Cut, string? Exception);

internal sealed record ApiError(string Error);

[JsonSourceGenerationOptions(PropertyNamingPolicy = JsonKnownNamingPolicy.CamelCase)]
[JsonSerializable(typeof(Overview))]
[JsonSerializable(typeof(MemberRow[]))]
[JsonSerializable(typeof(Page<QueueRow>))]
[JsonSerializable(typeof(Page<ClientRow>))]
[JsonSerializable(typeof(QueuePeek))]
[JsonSerializable(typeof(RevokedRow[]))]
[JsonSerializable(typeof(UserRow[]))]
[JsonSerializable(typeof(HistoryRow[]))]
[JsonSerializable(typeof(UplinkRow))]
[JsonSerializable(typeof(ApiError))]
internal sealed partial class ViewsJson : JsonSerializerContext;
