using System.Buffers;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Access;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.Protocol.Commands;

namespace HarakaMQ.Broker.Access;

/// <summary>
/// Replaces the commands that a key does not allow before they reach the log. Each keeps its number and is refused in its turn, so it
/// holds nothing up, and its body is never stored, replicated or shown.
/// </summary>
internal sealed class Censor(Permissions permissions, PackBuffer buffer)
{
    /// <summary>The bundle itself if all of it is allowed, and otherwise a copy.</summary>
    public ReadOnlySpan<byte> Pass(ReadOnlySpan<byte> bundle)
    {
        ArrayBufferWriter<byte>? copy = null;
        int copied = 0;
        for (var reader = new BundleReader(bundle); reader.NextSeries();)
        {
            if (FindLacking(reader.Head) is not { } rule)
                continue;

            (copy ??= new ArrayBufferWriter<byte>()).Write(bundle[copied..reader.SeriesOffset]);
            BundleWriter.WriteWithoutBodies(copy, new Forbidden(rule).Write(buffer), reader.Remaining);
            reader.Skip(reader.Remaining);
            copied = reader.Offset;
        }

        copy?.Write(bundle[copied..]);
        return copy is null ? bundle : copy.WrittenSpan;
    }

    // A head is checked in every way in which the state machine might read it. One that it cannot read is refused there.
    private Rule? FindLacking(ReadOnlySpan<byte> head) =>
        Command.KindOf(head) is CommandKind.Publish or CommandKind.Will && EnvelopeView.TryRead(buffer, head, out EnvelopeView envelope)
            && permissions.ToPublish(envelope.Exchange, envelope.RoutingKey) is { } rule ? rule
        : Declaration.Read(buffer, head) is { } declaration ? permissions.To(declaration)
        : null;
}
