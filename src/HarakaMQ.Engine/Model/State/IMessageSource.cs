using HarakaMQ.Engine.Model.Records;

namespace HarakaMQ.Engine.Model.State;

/// <summary>Gives the state machine the stored messages that it must look into: wills, dead letters and mixed lifetimes.</summary>
internal interface IMessageSource
{
    /// <summary>The span's bundle from its first series on, valid until a queue changes. False while it is being loaded.</summary>
    bool TryRead(MessageSpan span, out ReadOnlySpan<byte> series);

    /// <summary>The same with their record, whose client's name is valid until the next read.</summary>
    bool TryRead(MessageSpan span, out ReadOnlySpan<byte> series, out LogRecord record);
}
