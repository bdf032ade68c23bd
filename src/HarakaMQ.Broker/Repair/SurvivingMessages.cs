using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;
using HarakaMQ.Protocol;

namespace HarakaMQ.Broker.Repair;

/// <summary>Gives the state machine an empty message for one that is lost, so that replay goes on. It is dropped afterwards.</summary>
/// <param name="logs">The logs.</param>
/// <param name="miscounted">Is called when a span of several series or a dead letter is lost, since later offsets may then shift.</param>
internal sealed class SurvivingMessages(ScannedLogs logs, Action? miscounted = null) : IMessageSource
{
    private readonly PackBuffer _buffer = new();

    public bool TryRead(MessageSpan span, out ReadOnlySpan<byte> series) => TryRead(span, out series, out _);

    public bool TryRead(MessageSpan span, out ReadOnlySpan<byte> series, out LogRecord record)
    {
        bool isWhole = logs[span.Record.Origin].TryRead(span.Record.Position, out ReadOnlySpan<byte> payload);
        record = isWhole ? LogRecord.Read(_buffer, payload) : default;
        series = isWhole ? record.Bundle[span.SeriesOffset..] : default;
        if (!isWhole && (span.Selection is not null || span.History is not null))
            miscounted?.Invoke();
        return true;
    }
}
