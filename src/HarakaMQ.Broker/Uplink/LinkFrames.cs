using System.IO.Compression;
using HarakaMQ.Protocol;
using HarakaMQ.Protocol.Bundles;
using HarakaMQ.UdpTransport.Arq;

namespace HarakaMQ.Broker.Uplink;

/// <summary>
/// Writes and reads what crosses a link: a byte that says whether the rest is compressed, and a bundle of relays and their messages.
/// A hub's links share one, and use its buffers in turn.
/// </summary>
internal sealed class LinkFrames
{
    /// <summary>The size at which a frame is closed. A larger body goes by itself, and as it is.</summary>
    public const int TargetBytes = 64 * 1024;

    public const int MaxCommands = 4096;

    private const byte Plain = 0;
    private const byte Brotli = 1;
    private const int LeastCompressedBytes = 256;
    private const int MaxCompressedBytes = 4 * TargetBytes;
    private const int Quality = 4;
    private const int WindowBits = 18;

    private readonly byte[] _packed = new byte[MaxCompressedBytes];

    public PackBuffer Heads { get; } = new();

    public PackBuffer Commands { get; } = new();

    public BundleWriter Outgoing { get; } = new();

    public BundleWriter Incoming { get; } = new();

    // Reading one frame may write another.
    private byte[] Unpacked => field ??= new byte[MaxCompressedBytes];

    /// <summary>Sends and clears <see cref="Outgoing"/>.</summary>
    public void Write(LaneSender lane, int bytesToFollow = 0)
    {
        ReadOnlySpan<byte> bundle = Outgoing.Written;
        if (bytesToFollow == 0 && bundle.Length is >= LeastCompressedBytes and <= MaxCompressedBytes
            && BrotliEncoder.TryCompress(bundle, _packed, out int length, Quality, WindowBits) && length < bundle.Length)
        {
            lane.Write([Brotli], _packed.AsSpan(0, length));
        }
        else
        {
            lane.Write([Plain], bundle, bytesToFollow);
        }

        Outgoing.Clear();
    }

    /// <summary>The bundle in an untrusted frame, valid until the next call. Empty if it is malformed.</summary>
    public ReadOnlySpan<byte> Read(ReadOnlySpan<byte> frame)
    {
        ReadOnlySpan<byte> bundle = frame switch
        {
            [Plain, .. var rest] => rest,
            [Brotli, .. var rest] when BrotliDecoder.TryDecompress(rest, Unpacked, out int length) => Unpacked.AsSpan(0, length),
            _ => default,
        };
        return BundleReader.CountCommands(bundle) is > 0 and <= MaxCommands ? bundle : default;
    }
}
