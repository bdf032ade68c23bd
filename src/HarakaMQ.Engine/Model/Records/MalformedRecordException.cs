namespace HarakaMQ.Engine.Model.Records;

/// <summary>Stored bytes that pass their checksum and still make no sense. No disk does that, so no repair is offered.</summary>
internal sealed class MalformedRecordException(string holder, Exception cause)
    : IOException($"{holder} has a malformed record with a good checksum. Restore the data folder from a backup.", cause);
