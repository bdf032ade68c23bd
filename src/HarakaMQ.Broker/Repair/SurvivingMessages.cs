using HarakaMQ.Engine.Model.Commands;
using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Protocol;
using HarakaMQ.Storage.Repair;

namespace HarakaMQ.Broker.Repair;

/// <summary>Gives the state machine an empty message for one that is lost, so that replay goes on. It is dropped afterwards.</summary>
internal sealed class SurvivingMessages(LogScanner log) : IMessageSource
{
    private readonly PackBuffer _buffer = new();

    public bool TryRead(MessageSpan span, out ReadOnlySpan<byte> series)
    {
        bool isWhole = log.TryRead(span.Record.Position, out ReadOnlySpan<byte> payload);
        series = isWhole ? LogRecord.Read(_buffer, payload).Bundle[span.SeriesOffset..] : default;
        return true;
    }
}
