using HarakaMQ.Broker.Queues;
using HarakaMQ.Broker.State;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Storage.Repair;

namespace HarakaMQ.Broker.Repair;

/// <summary>Gives the state machine an empty message for one that is lost, so that replay goes on. It is dropped afterwards.</summary>
internal sealed class SurvivingMessages(LogScanner log) : IMessageSource
{
    private readonly PackBuffer _buffer = new();

    public BundleReader Open(MessageSpan span) =>
        log.TryRead(span.Record.Position, out ReadOnlySpan<byte> payload)
            ? MessageStore.At(span, LogRecord.Read(_buffer, payload).Bundle[span.SeriesOffset..])
            : default;
}
